#include "init/corpus_split.h"

#include <map>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/wording.h"
#include "io/pair_writer.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

constexpr size_t kMostHeldOut = 1000;  // In each set.
constexpr size_t kPairsForOneHeldOut = 20;
constexpr size_t kFewestPairs = 100;
constexpr size_t kLongestSampledLine = 2000;  // Bytes.

bool is_usable(const TextPair& pair) {
  return pair.has_two_columns && utf8::is_valid(pair.source) && utf8::is_valid(pair.target) &&
         !utf8::is_blank(pair.source) && !utf8::is_blank(pair.target);
}

// Whether a score could rest on it: it has words, and a translation.
bool can_be_held_out(const TextPair& pair) {
  if (!is_usable(pair) || std::max(pair.source.size(), pair.target.size()) > kLongestSampledLine) return false;
  const uint64_t key = wording_of(pair.source);
  return key != 0 && key != wording_of(pair.target);
}

// A document ends with its file, or at a blank line.
void for_each_pair(const std::vector<KeptPairs>& corpora, const char* activity,
                   const std::function<void(const TextPair&)>& visit, const std::function<void()>& end_document = {}) {
  ProgressBar progress(activity, 0);
  for (const KeptPairs& corpus : corpora) {
    const bool has_documents = end_document && !corpus.files.is_memory();
    corpus.for_each([&](const TextPair& pair) {
      if (has_documents && utf8::is_blank(pair.source) && utf8::is_blank(pair.target)) end_document();
      visit(pair);
      progress.advance(1);
    });
    if (end_document) end_document();
  }
}

}  // namespace

CorpusSplit::CorpusSplit(const TranslationDirection& direction, std::vector<KeptPairs> training)
    : training_(std::move(training)) {
  draw_sample();
  validation_ = read_given(direction.validation);
  test_ = read_given(direction.test);
  if (validation_.empty()) hold_out();
  held_out_.erase(0);
}

// The sample is the pairs whose sources have the lowest hashes, so a repeated source has no better chance than another.
void CorpusSplit::draw_sample() {
  constexpr size_t kSampleSize = kMostHeldOut * kPairsForOneHeldOut;
  std::map<uint64_t, TextPair> lowest;
  const auto consider = [&](const TextPair& pair) {
    if (!is_usable(pair) || pair.source.size() > kLongestSampledLine) return;
    has_placeholders_ = has_placeholders_ || !bracketed_tokens_in(pair.source).empty();
    const uint64_t key = wording_of(pair.source);
    if ((lowest.size() == kSampleSize && key > lowest.rbegin()->first) || !can_be_held_out(pair)) return;
    lowest.emplace(key, pair);
    if (lowest.size() > kSampleSize) lowest.erase(std::prev(lowest.end()));
  };
  for_each_pair(training_, "Reading the corpus", consider, [&] { ++documents_; });
  if (lowest.size() < kFewestPairs) {
    throw UserError(
        "'{}' has {} different translated sentences, and init needs {}. A model that starts from nothing needs tens of "
        "thousands. Check that each line is one sentence, and that the two sides are different languages.{}",
        training_.front().files.source.string(), lowest.size(), kFewestPairs,
        std::ranges::count(training_.front().is_rejected, true) > 0
            ? " To keep what cleaning left out, give --no_cleaning."
            : "");
  }
  sample_.reserve(lowest.size());
  for (auto& entry : lowest) sample_.push_back(std::move(entry.second));
}

std::vector<TextPair> CorpusSplit::read_given(const std::vector<ParallelFiles>& corpora) {
  std::vector<TextPair> pairs;
  for_each_pair(all_pairs_of(corpora), "Reading a set", [&](const TextPair& pair) {
    if (!is_usable(pair)) return;
    pairs.push_back(pair);
    held_out_.insert({wording_of(pair.source), wording_of(pair.target)});
  });
  if (pairs.empty() && !corpora.empty())
    throw UserError("'{}' has no sentence with a translation. Check the file.", corpora.front().source.string());
  return pairs;
}

// In a random order that depends on their places alone, so that all directions of one text draw the same. A set gets
// about ten, or fewer where the corpus has documents that can stay whole.
std::vector<std::vector<TextPair>> CorpusSplit::draw_runs(size_t set_size) const {
  constexpr size_t kRunsDrawn = 200;  // Many lines may turn out to be repeats.
  constexpr int64_t kManyDocuments = 20;
  const size_t usual = std::clamp<size_t>(set_size / 10, 5, 50);
  const size_t longest = documents_ >= kManyDocuments ? std::max(usual, set_size / 4) : usual;
  std::map<uint64_t, std::vector<TextPair>> lowest;
  std::vector<TextPair> run;
  uint64_t runs = 0;
  const auto end_run = [&] {
    lowest.emplace(derive_key(kDefaultSeed, runs++), std::exchange(run, {}));
    if (lowest.size() > kRunsDrawn) lowest.erase(std::prev(lowest.end()));
  };
  const auto add = [&](const TextPair& pair) {
    if (!is_usable(pair)) return;
    run.push_back(std::max(pair.source.size(), pair.target.size()) > kLongestSampledLine ? TextPair() : pair);
    if (run.size() == longest) end_run();
  };
  for_each_pair(training_, "Choosing the held-out text", add, [&] {
    if (run.size() > usual / 2) end_run();
  });
  end_run();
  std::vector<std::vector<TextPair>> drawn;
  drawn.reserve(lowest.size());
  for (auto& entry : lowest) drawn.push_back(std::move(entry.second));
  return drawn;
}

void CorpusSplit::hold_out() {
  const size_t set_size = sample_.size() / kPairsForOneHeldOut;
  std::vector<std::vector<TextPair>> runs = draw_runs(set_size);
  for (const TextPair& pair : sample_) runs.push_back({pair});  // For a corpus that is nearly all repeats.
  auto run = runs.begin();
  for (std::vector<TextPair>* set : {&validation_, &test_}) {
    if (!set->empty()) continue;
    for (; set->size() < set_size; ++run) {
      if (run == runs.end())
        throw UserError("nearly all the translations in '{}' are the same. Check that it is the right file.",
                        training_.front().files.file_of_targets().string());
      for (const TextPair& pair : *run) {
        if (set->size() == set_size || !can_be_held_out(pair)) continue;
        const std::array sides = {wording_of(pair.source), wording_of(pair.target)};
        if (held_out_.contains(sides[0]) || held_out_.contains(sides[1])) continue;
        held_out_.insert(sides.begin(), sides.end());
        set->push_back(pair);
        ++drawn_;
      }
    }
  }
}

CorpusSplit::Counts CorpusSplit::write(const std::function<std::pair<Path, Path>(const std::string&)>& files_of,
                                       const HeldOutText& held_out) const {
  Counts counts{.validation = std::ssize(validation_), .test = std::ssize(test_), .overlapping = -drawn_};
  for (const auto& [name, pairs] : {std::pair{"valid", &validation_}, {"test", &test_}}) {
    if (pairs->empty()) continue;
    PairWriter writer(files_of(name));
    for (const TextPair& pair : *pairs) writer.add(pair);
    writer.finish();
  }
  PairWriter training(files_of("train"));
  for_each_pair(training_, "Writing the training text", [&](const TextPair& pair) {
    if (!is_usable(pair)) {
      if (!utf8::is_blank(pair.source) || !utf8::is_blank(pair.target)) ++counts.unusable;
    } else if (held_out.contains(wording_of(pair.source)) || held_out.contains(wording_of(pair.target))) {
      ++counts.overlapping;
    } else {
      ++counts.training;
      training.add(pair);
    }
  });
  training.finish();
  if (counts.training == 0) {
    throw UserError(
        "every sentence of '{}' is also in the validation or test text, so none is left to train on. Give other text "
        "for those, or leave them out, and init will hold some out.",
        training_.front().files.source.string());
  }
  return counts;
}

}  // namespace nmt
