#include "model/incremental_decoder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/profiler_range.h"

namespace nmt {
namespace {

std::vector<int32_t> counting_to(size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

CacheRows to_device(const std::vector<int32_t>& rows, const std::vector<int32_t>& counts, c10::Device device) {
  return {upload(rows, device).view({std::ssize(counts), -1}), upload(counts, device)};
}

TopTokens rows_of(const TopTokens& all, std::span<const int32_t> rows) {
  TopTokens some{all.per_row};
  for (const int64_t row : rows) {
    std::copy_n(all.ids.begin() + row * all.per_row, all.per_row, std::back_inserter(some.ids));
    std::copy_n(all.log_probabilities.begin() + row * all.per_row, all.per_row,
                std::back_inserter(some.log_probabilities));
  }
  return some;
}

PackedSentences one_token_each(const TokenIds& ids) { return {ids, counting_to(ids.size() + 1)}; }

std::vector<const void*> ready_weights_of(const Ensemble& models) {
  std::vector<const void*> weights;
  for (const Transformer* model : models.members) {
    for (const Parameter& each : model->parameters().all()) {
      if (each.is_matrix() && each.compute_copy.defined()) weights.push_back(each.compute_copy.const_data_ptr());
    }
  }
  return weights;
}

}  // namespace

// Cuts one int32 tensor into the results of several steps, so that they come to the host together.
class IncrementalDecoder::Results {
 public:
  Results(const Tensor& like, int64_t size) : all_(like.new_empty({size}, at::kInt)) {}

  Tensor take(int64_t size) { return all_.narrow(0, (used_ += size) - size, size); }
  RankedTokens take_top(int64_t rows, int64_t count) {
    return {take(rows * count).view({rows, count}), take(rows * count).view(at::kFloat).view({rows, count})};
  }

  void download() { all_ = all_.cpu(); }

  template <typename T>
  std::vector<T> read(const Tensor& taken) const {
    std::vector<T> values(taken.defined() ? taken.numel() : 0);
    const std::span bits(all_.data_ptr<int32_t>() + (taken.defined() ? taken.storage_offset() : 0), values.size());
    std::ranges::transform(bits, values.begin(), [](int32_t each) { return std::bit_cast<T>(each); });
    return values;
  }

  // Of each step so far. The first step's hypotheses are the caller's.
  std::vector<Hypotheses> beams;
  std::vector<RankedTokens> tops;
  std::optional<ProfilerRange> range;  // Of the latest, which includes the download.

 private:
  Tensor all_;
  int64_t used_ = 0;
};

IncrementalDecoder::IncrementalDecoder(const Ensemble& models, const PackedSentences& source,
                                       PackedSentences shortlists)
    : model_(models.first()),
      source_offsets_(source.offsets),
      shortlists_(std::move(shortlists)),
      sentences_(counting_to(source.count())),
      scores_(source.count()) {
  for (const Transformer* model : models.members) members_.push_back({model, model->encode(source)});
  packed_weights_.emplace(ready_weights_of(models));
}

TopTokens IncrementalDecoder::extend(std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request,
                                     int64_t beam_width) {
  request.count =
      std::min(request.count, model_.output_layer().outputs()) + std::ssize(request.wanted) / std::ssize(parents);
  follow(parents, tokens);
  step_rows_ = rows_in_next_step(parents, tokens, request.count);
  const bool was_guessed = !step_rows_.empty();
  if (!was_guessed) step_rows_ = counting_to(parents.size());
  prefix_rows_ = longer_prefixes(parents, was_guessed ? steps_.front().first_cache_row : cache_rows_, step_rows_);
  if (!was_guessed) compute(tokens, prefix_rows_, request, beam_width);
  TopTokens top = was_guessed ? rows_of(steps_.front().top, step_rows_) : std::move(steps_.front().top);
  steps_.pop_front();
  ++length_;
  last_top_ = beam_width > 0 ? top : TopTokens();
  return top;
}

void IncrementalDecoder::follow(std::span<const int32_t> parents, TokenSpan tokens) {
  std::vector<int32_t> sentences;
  std::vector<double> scores;
  for (size_t i = 0; i < parents.size(); ++i) {
    sentences.push_back(sentences_[parents[i]]);
    scores.push_back(scores_[parents[i]]);
    for (int64_t at = parents[i] * last_top_.per_row; at < (parents[i] + 1) * last_top_.per_row; ++at) {
      if (last_top_.ids[at] == tokens[i]) scores.back() += last_top_.log_probabilities[at];
    }
  }
  sentences_ = std::move(sentences);
  scores_ = std::move(scores);
}

// Empty unless the device has guessed every one of these hypotheses.
std::vector<int32_t> IncrementalDecoder::rows_in_next_step(std::span<const int32_t> parents, TokenSpan tokens,
                                                           int64_t count) const {
  if (steps_.empty() || steps_.front().top.per_row != count) return {};
  const Step& next = steps_.front();
  std::map<std::pair<int32_t, TokenId>, int32_t> guessed;
  for (int32_t row = 0; row < std::ssize(next.parents); ++row)
    guessed.emplace(std::pair{next.parents[row], next.tokens[row]}, row);
  std::vector<int32_t> rows;
  for (size_t i = 0; i < parents.size(); ++i) {
    const auto found = guessed.find({step_rows_[parents[i]], tokens[i]});
    if (found == guessed.end()) return {};
    rows.push_back(found->second);
  }
  return rows;
}

std::vector<int32_t> IncrementalDecoder::longer_prefixes(std::span<const int32_t> parents, int32_t first_cache_row,
                                                         std::span<const int32_t> rows) const {
  std::vector<int32_t> longer;
  for (size_t i = 0; i < parents.size(); ++i) {
    std::copy_n(prefix_rows_.begin() + parents[i] * length_, length_, std::back_inserter(longer));
    longer.push_back(first_cache_row + rows[i]);
  }
  return longer;
}

// The sentence of each hypothesis, from the next step on.
void IncrementalDecoder::set_rows(std::span<const int32_t> sentences) {
  std::vector<int32_t> counts;
  counts.reserve(sentences.size());
  for (const int32_t sentence : sentences) counts.push_back(source_offsets_[sentence + 1] - source_offsets_[sentence]);
  const int32_t longest = std::ranges::max(counts);
  std::vector<int32_t> rows(sentences.size() * longest);
  for (int64_t i = 0; i < std::ssize(sentences); ++i)
    std::iota(rows.begin() + i * longest, rows.begin() + i * longest + counts[i], source_offsets_[sentences[i]]);
  sources_ = to_device(rows, counts, model_.parameters().weights().device());
  shortlists_.set_rows(sentences);
}

// The sentence of each hypothesis that the device will guess. There are none unless all sentences now have as many
// hypotheses, and each of those offers enough words for a whole beam.
std::vector<int32_t> IncrementalDecoder::sentences_ahead(int64_t beam_width, int64_t count) const {
  if (count < beam_width + std::ssize(kLeadingTokens)) return {};
  const auto width_now = static_cast<size_t>(std::ranges::count(sentences_, sentences_.front()));
  if (sentences_.size() % width_now != 0) return {};
  std::vector<int32_t> sentences;
  for (size_t row = 0; row < sentences_.size(); ++row) {
    if (sentences_[row] != sentences_[row - row % width_now]) return {};
    if (row % width_now == 0) sentences.insert(sentences.end(), beam_width, sentences_[row]);
  }
  return sentences;
}

void IncrementalDecoder::rank_with_penalties(Tensor scores, TokenRequest request, const RankedTokens& top) const {
  const Penalties penalties = std::exchange(request.penalties, {});
  if (penalties.is_for_beam || members_.size() > 1) scores = scores.log_softmax(1);  // An ensemble has no logits.
  const auto by_row = [&](TokenSpan ids) {
    return upload(ids, scores.device()).view({scores.size(0), -1}).to(at::kLong);
  };
  if (!penalties.penalized.empty()) {
    const Tensor ids = by_row(penalties.penalized);
    const Tensor own = scores.gather(1, ids);
    scores.scatter_(1, ids, own.mul(penalties.factor).where(own.lt(0), own.div(penalties.factor)));
  }
  if (!penalties.banned.empty()) scores.scatter_(1, by_row(penalties.banned), -kFarBehind);
  rank_tokens(penalties.is_for_beam ? scores.clone() : scores, scores.new_zeros({scores.size(1)}), request, top);
  if (penalties.is_for_beam) top.log_probabilities.copy_(scores.gather(1, top.ids.to(at::kLong)));
}

void IncrementalDecoder::rank_with_wanted(const Tensor& logits, const Tensor& bias, TokenRequest request,
                                          const RankedTokens& top) const {
  const Tensor wanted = upload(std::exchange(request.wanted, {}), logits.device()).view({logits.size(0), -1});
  const int64_t count = top.ids.size(1) - wanted.size(1);
  const Tensor scores = logits.narrow(1, 0, bias.numel()).add(bias).log_softmax(1);
  const RankedTokens best{top.ids.new_empty({logits.size(0), count}), scores.new_empty({logits.size(0), count})};
  rank_tokens(logits, bias, request, best);
  top.ids.narrow(1, 0, count).copy_(best.ids);
  top.ids.narrow(1, count, wanted.size(1)).copy_(wanted);
  top.log_probabilities.narrow(1, 0, count).copy_(best.log_probabilities);
  top.log_probabilities.narrow(1, count, wanted.size(1)).copy_(scores.gather(1, wanted.to(at::kLong)));
}

void IncrementalDecoder::rank_tokens(const Tensor& logits, const Tensor& bias, const TokenRequest& request,
                                     const RankedTokens& top) const {
  if (!request.wanted.empty()) return rank_with_wanted(logits, bias, request, top);
  if (!request.penalties.empty()) return rank_with_penalties(logits.narrow(1, 0, bias.numel()).add(bias), request, top);
  Backend& backend = model_.backend();
  const Draws draws{request.noise_keys, request.temperature};
  if (draws.keys.empty()) return backend.top_tokens(logits, bias, top);
  if (request.nucleus_share == 1) return backend.draw_tokens(logits, bias, draws, top);
  const Tensor scores = logits.narrow(1, 0, bias.numel()).add_(bias).log_softmax(1);
  const auto [best, ids] =
      scores.topk(request.nucleus_limit > 0 ? std::min(request.nucleus_limit, bias.numel()) : bias.numel(), 1);
  const Tensor shares = best.div(request.temperature).softmax(1);
  const Tensor is_outside = shares.cumsum(1).sub_(shares).ge(request.nucleus_share).to(at::kFloat);
  backend.draw_tokens(scores.sub(kFarBehind).scatter_(1, ids, best.sub(is_outside, kFarBehind)),
                      bias.new_zeros(bias.sizes()), draws, top);
  top.log_probabilities.copy_(scores.gather(1, top.ids.to(at::kLong)));
}

void IncrementalDecoder::run_step(const UploadedSentences& newest, const CacheRows& prefixes, const RankedTokens& top,
                                  const TokenRequest& request) {
  steps_.push_back({.first_cache_row = cache_rows_});
  const int32_t first_row = std::exchange(cache_rows_, cache_rows_ + static_cast<int32_t>(top.ids.size(0)));
  const bool wants_only_the_top =
      members_.size() == 1 && request.penalties.empty() && request.noise_keys.empty() && request.wanted.empty();
  Tensor log_sum;  // Of the members' probabilities.
  for (auto& [model, encoder_output, state] : members_) {
    state = {prefixes.rows.size(1) - 1, first_row, prefixes, sources_, std::move(state.caches)};
    const Tensor states = model->decode(newest, std::exchange(encoder_output, {}), state);
    if (wants_only_the_top && shortlists_.try_top_tokens(*model, states, top)) return;
    const Tensor logits = model->logits(states);
    shortlists_.block_others(logits);
    const Tensor bias = model->output_layer().bias();
    if (members_.size() == 1) return rank_tokens(logits, bias, request, top);
    const Tensor own = logits.narrow(1, 0, bias.numel()).add_(bias).log_softmax(1);
    log_sum = log_sum.defined() ? log_sum.logaddexp(own) : own;
  }
  rank_tokens(log_sum, log_sum.new_zeros({log_sum.size(1)}), request, top);
}

// The device picks each step's hypotheses from the step before, so the host needn't wait for it.
void IncrementalDecoder::run_ahead(const std::vector<int32_t>& sentences, int64_t beam_width, Results& results) {
  const Tensor& like = model_.parameters().weights();
  const int64_t rows = std::ssize(sentences);
  const int64_t count = results.tops.back().ids.size(1);
  std::vector<int32_t> score_bits(scores_.size());
  std::ranges::transform(scores_, score_bits.begin(),
                         [](double score) { return std::bit_cast<int32_t>(static_cast<float>(score)); });
  results.beams.back().scores = upload(score_bits, like.device()).view(at::kFloat);
  if (sentences != sentences_) set_rows(sentences);
  const PackedSentences unknown = one_token_each(TokenIds(rows));
  UploadedSentences newest(unknown, like.device());
  for (int64_t step = 1; step < kStepsAtOnce; ++step) {
    results.range.emplace("beam_step", rows);
    const Hypotheses next{results.take(rows),
                          results.take(rows),
                          like.new_empty({rows}),
                          {like.new_empty({rows, length_ + 1 + step}, at::kInt), like.new_empty({rows}, at::kInt)}};
    model_.backend().advance_beams(results.beams.back(), results.tops.back(),
                                   {rows / beam_width, kLeadingTokens.size(), cache_rows_}, next);
    newest.ids = results.beams.emplace_back(next).tokens;
    run_step(newest, next.prefixes, results.tops.emplace_back(results.take_top(rows, count)));
  }
}

void IncrementalDecoder::download_steps(Results& results) {
  results.download();
  ++downloads_;
  for (size_t step = 0; step < steps_.size(); ++step) {
    const RankedTokens& top = results.tops[step];
    steps_[step].parents = results.read<int32_t>(results.beams[step].parents);
    steps_[step].tokens = results.read<TokenId>(results.beams[step].tokens);
    steps_[step].top = {top.ids.size(1), results.read<int32_t>(top.ids), results.read<float>(top.log_probabilities)};
  }
}

void IncrementalDecoder::compute(TokenSpan tokens, const std::vector<int32_t>& prefix_rows, const TokenRequest& request,
                                 int64_t beam_width) {
  const int64_t rows = std::ssize(tokens);
  const Tensor& like = model_.parameters().weights();
  const std::vector<int32_t> ahead = sentences_ahead(beam_width, request.count);
  // An id and a probability for each candidate; and for each guessed hypothesis, its parent and its token.
  Results results(like, 2 * rows * request.count + (kStepsAtOnce - 1) * 2 * std::ssize(ahead) * (request.count + 1));
  results.range.emplace("beam_step", rows);
  const std::vector<int32_t> lengths(rows, static_cast<int32_t>(length_ + 1));
  results.beams = {{.prefixes = to_device(prefix_rows, lengths, like.device())}};
  results.tops = {results.take_top(rows, request.count)};
  steps_.clear();
  set_rows(sentences_);
  run_step({one_token_each({tokens.begin(), tokens.end()}), like.device()}, results.beams.back().prefixes,
           results.tops.back(), request);
  if (!ahead.empty()) run_ahead(ahead, beam_width, results);
  download_steps(results);
}

}  // namespace nmt
