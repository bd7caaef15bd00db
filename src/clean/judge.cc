#include "clean/judge.h"

#include "base/parallel.h"
#include "base/utf8.h"
#include "clean/copies.h"
#include "clean/language_check.h"
#include "clean/meaning_check.h"
#include "clean/model_check.h"

namespace nmt {
namespace {

Fault fault_of_bytes(const TextPair& pair) {
  if (!pair.has_two_columns || !utf8::is_valid(pair.source) || !utf8::is_valid(pair.target)) return Fault::kUnreadable;
  return utf8::is_blank(pair.source) || utf8::is_blank(pair.target) ? Fault::kEmpty : Fault::kNone;
}

std::vector<PairProfile> profiles_of(const PairSample& sample, int threads) {
  std::vector<const TextPair*> pairs;
  for (const auto& entry : sample.pairs()) pairs.push_back(&entry.second);
  std::vector<PairProfile> profiles(pairs.size());
  parallel_for(pairs.size(), threads, [&](size_t i) { profiles[i] = PairProfile(*pairs[i]); });
  return profiles;
}

}  // namespace

void PairSample::offer(const TextPair& pair) {
  constexpr size_t kMostBytes = 40'000'000;
  const auto size_of = [](const TextPair& each) { return each.source.size() + each.target.size(); };
  const uint64_t key = key_of_pair(pair);
  if (key >= lowest_dropped_ || size_of(pair) > 16 * PairProfile::kMostBytes || fault_of_bytes(pair) != Fault::kNone)
    return;
  if (pairs_.emplace(key, pair).second) bytes_ += size_of(pair);
  while (pairs_.size() > most_pairs_ || bytes_ > kMostBytes) {
    const auto last = pairs_.extract(std::prev(pairs_.end()));
    bytes_ -= size_of(last.mapped());
    lowest_dropped_ = last.key();
  }
}

// Each check learns from the pairs that the ones before it have passed.
class Judge::Checks {
 public:
  Checks(const PairSample& sample, int threads, const LossFunction& losses) {
    const std::vector<PairProfile> profiles = profiles_of(sample, threads);
    Sample readable;
    for (const PairProfile& pair : profiles) {
      if (fault_of_characters(pair) != Fault::kNone) continue;
      readable.push_back(&pair);
      sampled_.insert(pair.key);
    }
    Sample translated = those_that(readable, threads, [](const PairProfile& pair) { return !pair.is_copy; });
    languages_ = std::make_unique<LanguageCheck>(translated, threads);
    const auto has_right_languages = [&](const PairProfile& pair) {
      return pair.is_copy || languages_->fault_of(pair, true) == Fault::kNone;
    };
    readable = those_that(readable, threads, has_right_languages);
    copies_ = std::make_unique<CopyCheck>(readable);
    translated = those_that(readable, threads, [](const PairProfile& pair) { return !pair.is_copy; });
    agreement_ = std::make_unique<Agreement>(translated);
    translated =
        those_that(translated, threads, [&](const PairProfile& pair) { return !agreement_->lengths_disagree(pair); });
    meaning_ = std::make_unique<MeaningCheck>(translated, *agreement_, threads);
    if (losses && !meaning_->finds_misaligned()) by_model_ = misaligned_by_model(translated, *agreement_, losses);
  }

  Fault fault_of(const PairProfile& pair) const {
    const bool is_in_sample = sampled_.contains(pair.key);
    if (const Fault fault = fault_of_characters(pair); fault != Fault::kNone) return fault;
    if (pair.is_copy)
      return !languages_->is_one_language() && copies_->is_untranslated(pair, is_in_sample) ? Fault::kCopy
                                                                                            : Fault::kNone;
    if (const Fault fault = languages_->fault_of(pair, is_in_sample); fault != Fault::kNone) return fault;
    if (agreement_->lengths_disagree(pair)) return Fault::kLength;
    const Fault meaning = by_model_ && by_model_->contains(pair.key) ? Fault::kMisaligned : meaning_->fault_of(pair);
    if (meaning == Fault::kMisaligned) return meaning;
    return agreement_->numbers_disagree(pair) ? Fault::kNumbers
           : agreement_->tags_disagree(pair)  ? Fault::kTags
                                              : meaning;
  }

  Evidence evidence() const {
    return meaning_->finds_misaligned() ? Evidence::kLexicon : by_model_ ? Evidence::kModel : Evidence::kNone;
  }

 private:
  std::unordered_set<uint64_t> sampled_;
  std::unique_ptr<LanguageCheck> languages_;
  std::unique_ptr<CopyCheck> copies_;
  std::unique_ptr<Agreement> agreement_;
  std::unique_ptr<MeaningCheck> meaning_;
  std::optional<std::unordered_set<uint64_t>> by_model_;
};

Judge::Judge(const PairSample& sample, int threads, const LossFunction& losses)
    : checks_(std::make_unique<Checks>(sample, threads, losses)) {}

Judge::~Judge() = default;

Fault Judge::fault_of(const TextPair& pair) const {
  const Fault fault = fault_of_bytes(pair);
  return fault != Fault::kNone ? fault : checks_->fault_of(PairProfile(pair));
}

Evidence Judge::evidence() const { return checks_->evidence(); }

}  // namespace nmt
