#include "model/scored_tokens.h"

#include <bit>

#include "base/units.h"

namespace nmt {
namespace {

int64_t with_padding(int64_t tokens) {
  constexpr int64_t kMultiple = 64;
  return divide_rounding_up(tokens, kMultiple) * kMultiple;
}

// One copy carries both. The ids' padding repeats a row, whose columns get no gradient.
std::pair<Tensor, Tensor> upload_ids_and_weights(const TokenSample& sample, c10::Device device) {
  const int64_t padded = with_padding(std::ssize(sample.ids));
  std::vector<int32_t> all = sample.ids;
  all.resize(padded, kPadId);
  for (const float weight : sample.log_weights) all.push_back(std::bit_cast<int32_t>(weight));
  const Tensor uploaded = upload(all, device);
  return {uploaded.slice(0, 0, padded), uploaded.slice(0, padded).view(at::kFloat)};
}

}  // namespace

ScoredTokens::ScoredTokens(const Transformer& model, const TokenSample* sample, bool training)
    : backend_(model.backend()),
      layer_(model.output_layer()),
      bias_(layer_.bias()),
      bias_gradient_(training && model.spec().output_layer_bias ? layer_.bias_gradient() : Tensor()) {
  if (sample == nullptr) return;
  const auto [padded_ids, log_weights] = upload_ids_and_weights(*sample, bias_.device());
  const int64_t width = model.spec().decoder.num_units;
  ids_ = padded_ids.narrow(0, 0, log_weights.size(0));
  rows_ = bias_.new_empty({padded_ids.size(0), width}, model.parameters().type());
  backend_.widen(layer_.weight().stored(), {padded_ids}, 1, rows_);
  bias_ = bias_.index_select(0, ids_).add_(log_weights);
  if (bias_gradient_.defined()) bias_gradient_ = bias_.new_zeros(bias_.sizes());
  if (training && layer_.trainable()) row_gradients_ = bias_.new_zeros(rows_.sizes());
}

int64_t ScoredTokens::bytes_of_copy(const Transformer& model, int64_t tokens) {
  const size_t number_bytes =
      c10::elementSize(model.parameters().type()) + (model.output_layer().trainable() ? sizeof(float) : 0);
  return with_padding(tokens) * model.spec().decoder.num_units * static_cast<int64_t>(number_bytes);
}

void ScoredTokens::multiply(const Tensor& states, const Tensor& logits) const {
  if (ids_.defined()) return backend_.gemm(states, rows_.t(), logits, Write::kReplace);
  layer_.multiply(backend_, states, logits);
}

void ScoredTokens::multiply_backward(const Tensor& states, const Tensor& gradient, const Tensor& state_gradient) const {
  if (!ids_.defined()) {
    layer_.multiply_backward(backend_, [&] { return states; }, gradient, {state_gradient});
    return;
  }
  if (row_gradients_.defined()) backend_.gemm(gradient.t(), states, row_gradients_, Write::kAdd);
  backend_.gemm(gradient, rows_, state_gradient, Write::kReplace);
}

void ScoredTokens::finish() const {
  if (!ids_.defined()) return;
  if (row_gradients_.defined())
    layer_.weight().add_to_rows(backend_, ids_, 1, row_gradients_.narrow(0, 0, ids_.size(0)));
  if (bias_gradient_.defined())
    backend_.embed_backward(bias_gradient_.unsqueeze(1), ids_, 1, layer_.bias_gradient().unsqueeze(1));
}

}  // namespace nmt
