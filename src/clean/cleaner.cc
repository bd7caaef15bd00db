#include "clean/cleaner.h"

#include <fmt/format.h>

#include "base/parallel.h"
#include "base/progress_bar.h"
#include "base/units.h"
#include "base/utf8.h"
#include "clean/slips.h"

namespace nmt {
namespace {

bool is_blank_row(const TextPair& pair) { return utf8::is_blank(pair.source) && utf8::is_blank(pair.target); }

std::string describe_slip(const ParallelFiles& files, const Stretch& stretch, bool is_last, bool is_all) {
  const std::string place =
      fmt::format("from about {} {} to {} of '{}'", files.name_of_a_row(), format_count(stretch.begin + 1),
                  is_last ? "the end" : format_count(stretch.end), files.source.string());
  if (stretch.is_unrelated) {
    return fmt::format(
        "the two sides may be misaligned {}, and no shift mends that. {} Compare the sides there.", place,
        is_all ? "Those pairs are still in the copy, since they are all of it." : "Those pairs are left out.");
  }
  return fmt::format("the two sides are misaligned {}: each translation stands {} too {}. That is mended in the copy.",
                     place, count_of(std::abs(stretch.shift), files.name_of_a_row()),
                     stretch.shift > 0 ? "late" : "early");
}

LineLengths lengths_of(const KeptPairs& corpus) {
  LineLengths lengths;
  ProgressBar progress("Comparing the sides", 0);
  corpus.for_each([&](const TextPair& pair) {
    lengths.add(pair);
    progress.advance(1);
  });
  return lengths;
}

std::string describe_evidence(Evidence evidence, bool had_model) {
  if (evidence == Evidence::kModel)
    return "this text is too small to show which words translate which, so misaligned pairs were found by the starting "
           "model's scores.";
  return fmt::format(
      "this text is too small or too noisy to show which words translate which{}, so it was checked by rules only. "
      "Misaligned pairs may remain.{}",
      had_model ? ", and the starting model can't tell either" : "",
      had_model ? "" : " A model that knows its languages, as --checkpoint_path, would find them.");
}

}  // namespace

// Those that weren't mended come first, and then the longest.
void Cleaner::note_slips(const ParallelFiles& files, std::vector<Stretch> stretches) {
  constexpr size_t kMostNamed = 10;
  const int64_t end = stretches.empty() ? 0 : stretches.back().end;
  const bool is_all = stretches.size() == 1;
  std::erase_if(stretches, [](const Stretch& each) { return each.is_in_step(); });
  std::ranges::stable_sort(stretches, std::greater<>(),
                           [](const Stretch& each) { return std::pair{each.is_unrelated, each.rows()}; });
  const size_t unnamed = stretches.size() - std::min(stretches.size(), kMostNamed);
  stretches.resize(stretches.size() - unnamed);
  std::ranges::sort(stretches, {}, &Stretch::begin);
  for (const Stretch& each : stretches) summary_.notes.push_back(describe_slip(files, each, each.end == end, is_all));
  if (unnamed > 0) summary_.notes.push_back(fmt::format("that file has {} more such places.", unnamed));
}

KeptPairs Cleaner::bring_into_step(const ParallelFiles& files) {
  KeptPairs corpus{files};
  ReadOptions& reading = corpus.files.reading;
  reading.may_be_uneven = true;
  LineLengths lengths = lengths_of(corpus);
  if (!files.is_one_file() && lengths.is_uneven_by_blank_lines()) {
    summary_.notes.push_back(fmt::format("'{}' and '{}' are misaligned by blank lines, so they are read without those.",
                                         files.source.string(), files.target.string()));
    reading.skips_blank_lines = true;
    lengths = lengths_of(corpus);
  }
  std::vector<Stretch> stretches = find_stretches(lengths, corpus.files, threads_);
  note_slips(files, stretches);
  // Files of different lengths are still refused, unless the slips account for it.
  reading.may_be_uneven =
      !stretches.empty() && stretches.back().shift != 0 && stretches.back().shift == lengths.surplus();
  if (!std::ranges::all_of(stretches, &Stretch::is_in_step)) {
    std::erase_if(stretches, [](const Stretch& each) { return each.is_unrelated; });
    corpus.stretches = std::move(stretches);
  }
  return corpus;
}

void Cleaner::judge_rows(const Judge& judge, KeptPairs& corpus) {
  constexpr size_t kBytesAtOnce = size_t{4} << 20U;
  std::vector<bool> is_rejected;
  std::vector<Row> rows;
  size_t bytes = 0;
  ProgressBar progress("Cleaning", 0);
  const auto judge_these = [&] {
    std::vector<Fault> faults(rows.size());
    parallel_for(rows.size(), threads_, [&](size_t i) {
      if (!is_blank_row(rows[i].pair)) faults[i] = rows[i].is_in_doubt ? Fault::kSlip : judge.fault_of(rows[i].pair);
    });
    for (size_t i = 0; i < rows.size(); ++i) {
      is_rejected.push_back(faults[i] != Fault::kNone);
      if (!is_blank_row(rows[i].pair)) summary_.count(rows[i].pair, faults[i]);
      if (faults[i] != Fault::kNone) rejected_.add(corpus.files.source, rows[i], faults[i]);
    }
    progress.advance(std::ssize(rows));
    rows.clear();
    bytes = 0;
  };
  corpus.for_each_row([&](Row& row) {
    bytes += sizeof row + row.pair.source.size() + row.pair.target.size();
    rows.push_back(std::move(row));
    if (bytes > kBytesAtOnce) judge_these();
  });
  judge_these();
  corpus.is_rejected = std::move(is_rejected);
}

std::vector<KeptPairs> Cleaner::clean(const std::vector<ParallelFiles>& corpora, const LossFunction& losses) {
  constexpr size_t kSampledPairs = 200'000;
  std::vector<KeptPairs> kept;
  PairSample sample(kSampledPairs);
  for (const ParallelFiles& files : corpora) {
    const KeptPairs& corpus = kept.emplace_back(bring_into_step(files));
    ProgressBar progress("Sampling the corpus", 0);
    corpus.for_each_row([&](const Row& row) {
      if (!row.is_in_doubt) sample.offer(row.pair);
      progress.advance(1);
    });
  }
  const Judge judge(sample, threads_, losses);
  for (KeptPairs& corpus : kept) judge_rows(judge, corpus);
  if (judge.evidence() != Evidence::kLexicon) {
    const std::string note = describe_evidence(judge.evidence(), losses != nullptr);
    if (std::ranges::count(summary_.notes, note) == 0) summary_.notes.push_back(note);
  }
  return kept;
}

CleaningSummary Cleaner::finish() {
  rejected_.finish();
  summary_.log();
  return summary_;
}

}  // namespace nmt
