#include "init/corpus_split.h"

#include <unicode/uchar.h>

#include <map>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/pair_reader.h"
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

void for_each_pair(const std::vector<ParallelFiles>& corpora, const char* activity,
                   const std::function<void(const TextPair&)>& visit) {
  ProgressBar progress(activity, 0);
  for (const ParallelFiles& files : corpora) {
    PairReader reader(files);
    for (TextPair pair; reader.next(pair); progress.advance(1)) visit(pair);
  }
}

class PairWriter {
 public:
  explicit PairWriter(const std::pair<Path, Path>& files)
      : source_(files.first, File::Mode::kWrite), target_(files.second, File::Mode::kWrite) {}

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
CorpusSplit::CorpusSplit(TranslationDirection direction) : direction_(std::move(direction)) {
  std::map<uint64_t, TextPair> lowest;
  for_each_pair(direction_.training, "Reading the corpus", [&](const TextPair& pair) {
    if (!is_usable(pair) || std::max(pair.source.size(), pair.target.size()) > kLongestSampledLine) return;
    has_placeholders_ = has_placeholders_ || !placeholders_in(pair.source).empty();
    const uint64_t key = wording_of(pair.source);
    if (key == 0 || key == wording_of(pair.target)) return;  // No words, or no translation.
    lowest.emplace(key, pair);
    if (lowest.size() > kMostHeldOut * kPairsForOneHeldOut) lowest.erase(std::prev(lowest.end()));
  });
  if (lowest.size() < kFewestPairs) {
    throw UserError(
        "'{}' has {} different translated sentences, and init needs {}. A model that starts from nothing needs tens of "
        "thousands. Check that each line is one sentence, and that the two sides are different languages.",
        direction_.training.front().source.string(), lowest.size(), kFewestPairs);
  }
  sample_.reserve(lowest.size());
  for (auto& entry : lowest) sample_.push_back(std::move(entry.second));
  if (direction_.validation.empty()) hold_out();
}

void CorpusSplit::hold_out() {
  for (const TextPair& pair : sample_) {
    if (held_out_.size() == (direction_.test.empty() ? 2 : 1) * (sample_.size() / kPairsForOneHeldOut)) return;
    if (!held_targets_.insert(wording_of(pair.target)).second) continue;
    held_sources_.insert(wording_of(pair.source));
    held_out_.push_back(pair);
  }
  throw UserError("nearly all the translations in '{}' are the same. Check that it is the right file.",
                  direction_.training.front().file_of_targets().string());
}

CorpusSplit::Counts CorpusSplit::write(const std::function<std::pair<Path, Path>(const std::string&)>& files_of) const {
  Counts counts{.overlapping = -std::ssize(held_out_)};
  const size_t sets = direction_.test.empty() ? 2 : 1;
  const auto write_set = [&](const char* name, const std::vector<ParallelFiles>& given, size_t turn) {
    std::vector<TextPair> pairs;
    for_each_pair(given, "Copying a set", [&](const TextPair& pair) {
      if (is_usable(pair)) pairs.push_back(pair);
    });
    for (size_t i = turn; given.empty() && i < held_out_.size(); i += sets) pairs.push_back(held_out_[i]);
    if (pairs.empty() && !given.empty())
      throw UserError("'{}' has no sentence with a translation. Check the file.", given.front().source.string());
    if (pairs.empty()) return int64_t{0};
    PairWriter writer(files_of(name));
    for (const TextPair& pair : pairs) writer.add(pair);
    writer.finish();
    return std::ssize(pairs);
  };
  counts.validation = write_set("valid", direction_.validation, 0);
  counts.test = write_set("test", direction_.test, 1);
  PairWriter training(files_of("train"));
  for_each_pair(direction_.training, "Writing the training text", [&](const TextPair& pair) {
    if (!is_usable(pair)) {
      ++counts.unusable;
    } else if (held_sources_.contains(wording_of(pair.source)) || held_targets_.contains(wording_of(pair.target))) {
      ++counts.overlapping;
    } else {
      ++counts.training;
      training.add(pair);
    }
  });
  training.finish();
  return counts;
}

}  // namespace nmt
