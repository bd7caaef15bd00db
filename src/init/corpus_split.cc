#include "init/corpus_split.h"

#include <unicode/uchar.h>

#include <map>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

constexpr size_t kMostHeldOut = 1000;  // In each set.
constexpr size_t kPairsForOneHeldOut = 20;
constexpr size_t kFewestPairs = 100;
constexpr size_t kLongestSampledLine = 2000;  // Bytes.

// Of its letters and digits, without their case and their Unicode form.
uint64_t wording_of(std::string_view text) {
  const std::string line = utf8::normalized(text);
  uint64_t key = 0;
  for (size_t position = 0; position < line.size();) {
    const auto letter = static_cast<UChar32>(utf8::next(line, position).value_or(U' '));
    if ((U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0)
      key = mix64(key ^ static_cast<uint64_t>(u_foldCase(letter, U_FOLD_CASE_DEFAULT)));
  }
  return key;
}

bool is_usable(const TextPair& pair) {
  return pair.has_two_columns && utf8::is_valid(pair.source) && utf8::is_valid(pair.target) &&
         !utf8::is_blank(pair.source) && !utf8::is_blank(pair.target);
}

class PairWriter {
 public:
  PairWriter(const Path& source, const Path& target)
      : source_(source, File::Mode::kWrite), target_(target, File::Mode::kWrite) {}

  void add(const TextPair& pair) {
    unwritten_.source.append(pair.source).push_back('\n');
    unwritten_.target.append(pair.target).push_back('\n');
    if (std::ssize(unwritten_.source) + std::ssize(unwritten_.target) > kMiB) flush();
  }

  void finish() {
    flush();
    source_.sync();
    target_.sync();
  }

 private:
  void flush() {
    source_.write(std::exchange(unwritten_.source, {}));
    target_.write(std::exchange(unwritten_.target, {}));
  }

  File source_;
  File target_;
  TextPair unwritten_;
};

}  // namespace

// The sample is the pairs whose sources have the lowest hashes, so a repeated source has no better chance than another.
CorpusSplit::CorpusSplit(ParallelFiles files) : files_(std::move(files)) {
  std::map<uint64_t, TextPair> lowest;
  PairReader reader(files_);
  ProgressBar progress("Reading the corpus", 0);
  for (TextPair pair; reader.next(pair); progress.advance(1)) {
    if (!is_usable(pair) || std::max(pair.source.size(), pair.target.size()) > kLongestSampledLine) continue;
    has_placeholders_ = has_placeholders_ || !placeholders_in(pair.source).empty();
    const uint64_t key = wording_of(pair.source);
    if (key == 0 || key == wording_of(pair.target)) continue;  // No words, or no translation.
    lowest.emplace(key, pair);
    if (lowest.size() > kMostHeldOut * kPairsForOneHeldOut) lowest.erase(std::prev(lowest.end()));
  }
  if (lowest.size() < kFewestPairs) {
    throw UserError(
        "'{}' has {} different translated sentences, and init needs {}. A model that starts from nothing needs tens of "
        "thousands. Check that each line is one sentence, and that the two sides are different languages.",
        files_.source.string(), lowest.size(), kFewestPairs);
  }
  sample_.reserve(lowest.size());
  for (auto& entry : lowest) sample_.push_back(std::move(entry.second));
  hold_out();
}

void CorpusSplit::hold_out() {
  for (const TextPair& pair : sample_) {
    if (held_out_.size() == 2 * (sample_.size() / kPairsForOneHeldOut)) return;
    if (!held_targets_.insert(wording_of(pair.target)).second) continue;
    held_sources_.insert(wording_of(pair.source));
    held_out_.push_back(pair);
  }
  throw UserError("nearly all the translations in '{}' are the same. Check that it is the right file.",
                  files_.file_of_targets().string());
}

CorpusSplit::Counts CorpusSplit::write(const Path& folder, const std::string& source_ending,
                                       const std::string& target_ending) const {
  const auto open = [&](const std::string& name) {
    return PairWriter(folder / (name + "." + source_ending), folder / (name + "." + target_ending));
  };
  PairWriter training = open("train");
  PairWriter validation = open("valid");
  PairWriter test = open("test");
  for (size_t i = 0; i < held_out_.size(); ++i) (i % 2 == 0 ? validation : test).add(held_out_[i]);
  Counts counts{.held_out = std::ssize(held_out_) / 2, .overlapping = -std::ssize(held_out_)};
  PairReader reader(files_);
  ProgressBar progress("Writing the training text", 0);
  for (TextPair pair; reader.next(pair); progress.advance(1)) {
    if (!is_usable(pair)) {
      ++counts.unusable;
    } else if (held_sources_.contains(wording_of(pair.source)) || held_targets_.contains(wording_of(pair.target))) {
      ++counts.overlapping;
    } else {
      ++counts.training;
      training.add(pair);
    }
  }
  for (PairWriter* writer : {&training, &validation, &test}) writer->finish();
  return counts;
}

}  // namespace nmt
