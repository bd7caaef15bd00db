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

std::string describe_slip(const ParallelFiles& files, const Stretch& stretch, int64_t rows) {
  const char* row = files.is_memory() ? "unit" : files.is_one_file() ? "row" : "line";
  const std::string place =
      fmt::format("from about {} {} to {} of '{}'", row, format_count(stretch.begin + 1),
                  stretch.end == rows ? "the end" : format_count(stretch.end), files.source.string());
  if (stretch.is_unrelated)
    return fmt::format(
        "the two sides may be misaligned {}: their lengths don't agree, and no shift mends that. Compare them there.",
        place);
  return fmt::format("the two sides are misaligned {}: each translation stands {} too {}. That is mended in the copy.",
                     place, count_of(std::abs(stretch.shift), row), stretch.shift > 0 ? "late" : "early");
}

std::string describe_evidence(Evidence evidence, bool had_model) {
  if (evidence == Evidence::kModel)
    return "this text says too little about its own words, so misaligned pairs were found by the starting model's "
           "scores.";
  return fmt::format(
      "this text says too little about its own words{}, so it was checked by rules only. Misaligned pairs may "
      "remain.{}",
      had_model ? ", and so do the starting model's scores" : "",
      had_model ? "" : " A model that knows its languages, as --checkpoint_path, would find them.");
}

}  // namespace

KeptPairs Cleaner::bring_into_step(const ParallelFiles& files) {
  constexpr int64_t kMostNamed = 10;
  KeptPairs corpus{files};
  corpus.files.reading.may_be_uneven = true;
  LineLengths lengths;
  int64_t rows = 0;
  ProgressBar progress("Comparing the sides", 0);
  corpus.for_each_row([&](const Row& row) {
    lengths.add(row.pair);
    ++rows;
    progress.advance(1);
  });
  const std::vector<Stretch> stretches = find_stretches(lengths, corpus.files, threads_);
  int64_t slips = 0;
  for (const Stretch& stretch : stretches) {
    if (!stretch.is_in_step() && ++slips <= kMostNamed) summary_.notes.push_back(describe_slip(files, stretch, rows));
    if (stretch.shift != 0 && corpus.stretches.empty()) corpus.stretches = stretches;
  }
  if (slips > kMostNamed)
    summary_.notes.push_back(fmt::format("that file has {} more such places.", format_count(slips - kMostNamed)));
  // Files of different lengths are still refused, unless the slips account for it.
  corpus.files.reading.may_be_uneven = !corpus.stretches.empty() && stretches.back().shift == lengths.surplus();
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
