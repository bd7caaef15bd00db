#include "model/losses.h"

#include "base/units.h"

namespace nmt {
namespace {

// With a gradient scale, also runs the output layer's backward, and returns the gradient of `states`. In float32 that
// takes their place.
Tensor add_cross_entropy(const Transformer& model, const Tensor& states, const Tensor& labels,
                         const TrainingOptions& options, const Tensor& loss_sum) {
  Backend& backend = model.backend();
  const Linear& output = model.output_layer();
  const bool training = options.loss.gradient_scale != 0;
  Tensor gradient =
      training && states.scalar_type() != at::kFloat ? states.new_empty(states.sizes(), at::kFloat) : states;
  const int64_t tokens = states.size(0);
  const int64_t most_rows =
      std::min(tokens, options.chunk_rows.value_or(loss_chunk_rows(model, states.device().type())));
  const Tensor buffer = states.new_empty({most_rows, output.padded_outputs()});
  const int64_t chunk_rows =
      divide_rounding_up(tokens, divide_rounding_up(tokens, most_rows) * kTokenMultiple) * kTokenMultiple;
  for (int64_t first = 0; first < tokens; first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, tokens - first);
    const LazyTensor rows = [&] { return states.narrow(0, first, count); };
    const Tensor scores = output.multiply(backend, rows(), buffer.narrow(0, 0, count));
    backend.cross_entropy(scores, output.bias(), labels.narrow(0, first, count), options.loss,
                          training && model.spec().output_layer_bias ? output.bias_gradient() : Tensor(), loss_sum);
    if (training) output.multiply_backward(backend, rows, scores, {gradient.narrow(0, first, count)});
  }
  return gradient;
}

}  // namespace

int64_t loss_chunk_rows(const Transformer& model, c10::DeviceType device) {
  constexpr int64_t kFewestRows = 64;
  const auto [rows, bytes] = device == c10::kCPU ? std::pair{256, 64 * kMiB} : std::pair{2048, 256 * kMiB};
  const auto row_bytes =
      static_cast<int64_t>(model.output_layer().padded_outputs() * c10::elementSize(model.parameters().type()));
  return std::clamp<int64_t>(bytes / row_bytes / kFewestRows * kFewestRows, kFewestRows, rows);
}

void accumulate_gradients(const Transformer& model, const Batch& batch, const TrainingOptions& options,
                          const Tensor& loss_sum, const std::function<void()>& before_backward) {
  const UploadedBatch uploaded(batch, model);
  const PassOptions pass{options.dropout_key, options.recompute};
  Tape tape;
  Tensor gradient = add_cross_entropy(model, model.forward(uploaded, pass, &tape), uploaded.labels, options, loss_sum);
  if (before_backward) before_backward();
  model.backward(uploaded, pass, std::move(gradient), tape);
}

double negative_log_likelihood(const Transformer& model, const Batch& batch) {
  const UploadedBatch uploaded(batch, model);
  const Tensor states = model.forward(uploaded, {}, nullptr);
  const Tensor loss_sum = states.new_zeros({}, at::kDouble);
  add_cross_entropy(model, states, uploaded.labels, {}, loss_sum);
  return loss_sum.item<double>();
}

std::vector<float> token_losses(const Transformer& model, const Batch& batch) {
  const UploadedBatch uploaded(batch, model);
  const Tensor states = model.forward(uploaded, {}, nullptr);
  const Linear& output = model.output_layer();
  const Tensor losses = states.new_empty({std::ssize(batch.labels), 1}, at::kFloat);
  const int64_t chunk_rows = loss_chunk_rows(model, states.device().type());
  for (int64_t first = 0; first < losses.size(0); first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, losses.size(0) - first);
    const Tensor labels = uploaded.labels.narrow(0, first, count).to(at::kLong).unsqueeze(1);
    const Tensor scores =
        model.logits(states.narrow(0, first, count)).narrow(1, 0, output.outputs()).add_(output.bias());
    losses.narrow(0, first, count).copy_(scores.log_softmax(1).gather(1, labels).neg_());
  }
  return download<float>(losses);
}

}  // namespace nmt
