#include "decode/beam_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"

namespace nmt {
namespace {

struct Candidate {
  int32_t parent = 0;  // Its row in the last step.
  TokenId token = 0;
  double log_probability = 0;
  int32_t progress = 0;
};

// Keeps a whole beam at the highest degree of progress, and a few at each of those below it. They stay in order.
void keep_best_at_each_degree(std::vector<Candidate>& ranked, int64_t beam_width) {
  constexpr int64_t kAtALowerDegree = 2;
  constexpr int64_t kMostDegrees = 16;
  std::map<int32_t, int64_t, std::greater<>> room;
  for (const Candidate& candidate : ranked) room[candidate.progress] = kAtALowerDegree;
  for (int64_t place = 0; auto& [progress, left] : room) {
    if (place == 0) left = std::max(beam_width, kAtALowerDegree);
    if (++place > kMostDegrees && progress != ranked.front().progress) left = 0;
  }
  std::erase_if(ranked, [&](const Candidate& candidate) {
    int64_t& left = room[candidate.progress];
    return candidate.token == kEosId ? left <= 0 : --left < 0;
  });
}

// The search for one sentence.
class Beam {
 public:
  Beam(const TranslateOptions& config, int64_t n_best) : config_(config), n_best_(n_best) {}

  int64_t live_count() const { return std::ssize(live_); }

  // This beam's rows in `top` start at `first_row`. Appends its part of the next step to `parents` and `tokens`.
  void advance(const TopTokens& top, int32_t first_row, std::vector<int32_t>& parents, TokenIds& tokens) {
    const int64_t length = std::ssize(live_.front().tokens) + 1;
    std::vector<Hypothesis> next;
    const size_t start = parents.size();
    int64_t rank = 0;
    const bool has_degrees = !top.progress.empty();
    for (const Candidate& candidate : ranked_candidates(top, first_row, length)) {
      if (!has_degrees && std::ssize(next) == config_.beam_width) break;
      const Hypothesis& parent = live_[candidate.parent - first_row];
      Hypothesis extended{
          .tokens = parent.tokens,
          .score = candidate.log_probability,
          .probability_sum = parent.probability_sum + std::exp(candidate.log_probability - parent.score)};
      if (candidate.token != kEosId) {
        extended.tokens.push_back(candidate.token);
        next.push_back(std::move(extended));
        parents.push_back(candidate.parent);
        tokens.push_back(candidate.token);
      } else if (has_degrees || rank < config_.beam_width) {
        finish(std::move(extended), length);
      }
      ++rank;
    }
    live_ = std::move(next);
    if (!is_settled(length)) {
      if (length < config_.maximum_decoding_length) return;
      if (has_degrees && !finished_.empty()) live_.clear();  // Those may lack their terms.
      for (Hypothesis& hypothesis : live_) {
        hypothesis.cut_short = true;
        finish(std::move(hypothesis), length);
      }
    }
    live_.clear();
    parents.resize(start);
    tokens.resize(start);
  }

  std::vector<Hypothesis> take_best() {
    finished_.resize(n_best_,
                     {.score = -HUGE_VAL, .log_probability = -HUGE_VAL});  // A tiny vocabulary may offer fewer.
    return std::move(finished_);
  }

 private:
  // Wu et al. (2016), as in OpenNMT-tf.
  double penalty(int64_t length) const {
    return std::pow((5 + static_cast<double>(length)) / 6, config_.length_penalty);
  }

  std::vector<Candidate> ranked_candidates(const TopTokens& top, int32_t first_row, int64_t length) const {
    std::vector<Candidate> candidates;
    for (int32_t row = first_row; row < first_row + live_count(); ++row) {
      for (int64_t at = row * top.per_row; at < (row + 1) * top.per_row; ++at) {
        const TokenId token = top.ids[at];
        if (std::isnan(top.log_probabilities[at])) throw not_a_number("a probability");
        if (may_follow(token, length, config_))
          candidates.push_back({row, token, live_[row - first_row].score + top.log_probabilities[at],
                                top.progress.empty() ? 0 : top.progress[at]});
      }
    }
    std::ranges::stable_sort(candidates, std::greater<>(), &Candidate::log_probability);
    if (!top.progress.empty()) keep_best_at_each_degree(candidates, config_.beam_width);
    return candidates;
  }

  void finish(Hypothesis hypothesis, int64_t length) {
    hypothesis.log_probability = hypothesis.score;
    hypothesis.score /= penalty(length);
    finished_.insert(std::ranges::upper_bound(finished_, hypothesis.score, std::greater<>(), &Hypothesis::score),
                     std::move(hypothesis));
  }

  // Without a length penalty no live hypothesis can still rise, so this is exact. With one it is a guess, which must
  // be the same for every n_best: a longer search could find another first.
  bool is_settled(int64_t length) const {
    if (live_.empty()) return true;
    const bool has_penalty = config_.length_penalty > 0;
    if (std::ssize(finished_) < (has_penalty ? config_.beam_width : n_best_)) return false;
    return live_.front().score / penalty(length) <= finished_[has_penalty ? 0 : n_best_ - 1].score;
  }

  const TranslateOptions& config_;
  int64_t n_best_;
  std::vector<Hypothesis> live_{Hypothesis{}};  // Best first; their scores have no penalty yet.
  std::vector<Hypothesis> finished_;            // Best first.
};

}  // namespace

TokenIds as_token_matrix(const std::vector<TokenIds>& rows) {
  const size_t width = std::ranges::max_element(rows, {}, &TokenIds::size)->size();
  TokenIds matrix(rows.size() * width, kPadId);
  for (size_t row = 0; row < rows.size(); ++row) std::ranges::copy(rows[row], matrix.data() + row * width);
  return matrix;
}

std::vector<std::vector<Hypothesis>> beam_search(int64_t sentences, const TranslateOptions& config, int64_t n_best,
                                                 const ExtendFunction& extend) {
  std::vector<Beam> beams(sentences, Beam(config, n_best));
  std::vector<int32_t> parents(sentences);
  std::iota(parents.begin(), parents.end(), 0);
  TokenIds tokens(sentences, kBosId);
  while (!parents.empty()) {
    const TopTokens top = extend(parents, tokens, {config.beam_width + kSpareCandidates});
    parents.clear();
    tokens.clear();
    int64_t first_row = 0;
    for (Beam& beam : beams) {
      const int64_t rows = beam.live_count();
      if (rows > 0) beam.advance(top, static_cast<int32_t>(first_row), parents, tokens);
      first_row += rows;
    }
  }
  std::vector<std::vector<Hypothesis>> results;
  results.reserve(beams.size());
  for (Beam& beam : beams) results.push_back(beam.take_best());
  return results;
}

}  // namespace nmt
