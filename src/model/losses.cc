#include "model/losses.h"

#include <numeric>

#include "base/units.h"
#include "model/scored_tokens.h"

namespace nmt {
namespace {

int64_t bytes_of_row(const Transformer& model, int64_t columns) {
  return columns * static_cast<int64_t>(c10::elementSize(model.parameters().type()));
}

// Of the logits that exist at once: enough for an efficient GEMM, within a number of bytes for a large vocabulary.
int64_t most_chunk_rows(const Transformer& model, int64_t columns, c10::DeviceType device) {
  constexpr int64_t kFewestRows = 64;
  const auto [rows, bytes] = device == c10::kCPU ? std::pair{256, 64 * kMiB} : std::pair{2048, 256 * kMiB};
  return std::clamp<int64_t>(bytes / bytes_of_row(model, columns) / kFewestRows * kFewestRows, kFewestRows, rows);
}

// Its labels are columns of the logits.
Batch batch_to_score(Batch batch, const TokenSample* sample) {
  if (sample == nullptr) return batch;
  for (TokenId& label : batch.labels) label = sample->columns[label];
  return batch;
}

// Of one pass, or of two that are pulled together. With a gradient scale, also runs the output layer's backward, and
// returns the gradients of the states. In float32 those take their place.
std::vector<Tensor> add_cross_entropy(const Transformer& model, const std::vector<Tensor>& passes, const Tensor& labels,
                                      const TrainingOptions& options, const Tensor& loss_sum) {
  Backend& backend = model.backend();
  const bool training = options.loss.gradient_scale != 0;
  const ScoredTokens output(model, options.sample, training);
  const int64_t tokens = passes.front().size(0);
  const int64_t most_rows = std::min(
      tokens, most_chunk_rows(model, output.padded_columns(), options.device.value_or(labels.device().type())));
  std::vector<Tensor> gradients;
  std::vector<Tensor> buffers;
  for (const Tensor& states : passes) {
    gradients.push_back(training && states.scalar_type() != at::kFloat ? states.new_empty(states.sizes(), at::kFloat)
                                                                       : states);
    buffers.push_back(states.new_empty({most_rows, output.padded_columns()}));
  }
  const int64_t multiple = backend.token_multiple();
  const int64_t chunk_rows = divide_rounding_up(tokens, divide_rounding_up(tokens, most_rows) * multiple) * multiple;
  std::vector<Tensor> scores(passes.size());
  for (int64_t first = 0; first < tokens; first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, tokens - first);
    const auto chunk = [&](const Tensor& all) { return all.narrow(0, first, count); };
    for (size_t i = 0; i < passes.size(); ++i) {
      scores[i] = buffers[i].narrow(0, 0, count);
      output.multiply(chunk(passes[i]), scores[i]);
    }
    if (passes.size() == 1) {
      backend.cross_entropy(scores[0], output.bias(), chunk(labels), options.loss, output.bias_gradient(), loss_sum);
    } else {
      backend.paired_cross_entropy(scores[0], scores[1], output.bias(), chunk(labels), options.loss,
                                   output.bias_gradient(), loss_sum);
    }
    for (size_t i = 0; training && i < passes.size(); ++i)
      output.multiply_backward(chunk(passes[i]), scores[i], chunk(gradients[i]));
  }
  output.finish();
  return gradients;
}

// [labels, 1]
Tensor label_log_probabilities(const Transformer& model, const Batch& batch) {
  const UploadedBatch uploaded(batch, model);
  const Tensor states = model.forward(uploaded, {}, nullptr);
  const Linear& output = model.output_layer();
  Tensor result = states.new_empty({std::ssize(batch.labels), 1}, at::kFloat);
  const int64_t chunk_rows = most_chunk_rows(model, output.padded_outputs(), states.device().type());
  for (int64_t first = 0; first < result.size(0); first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, result.size(0) - first);
    const Tensor labels = uploaded.labels.narrow(0, first, count).to(at::kLong).unsqueeze(1);
    const Tensor scores =
        model.logits(states.narrow(0, first, count)).narrow(1, 0, output.outputs()).add_(output.bias());
    result.narrow(0, first, count).copy_(scores.log_softmax(1).gather(1, labels));
  }
  return result;
}

}  // namespace

std::optional<TokenSample> hardest_sample(const Transformer& model, const LossOptions& loss, c10::DeviceType device) {
  if (!loss.may_sample) return std::nullopt;
  const auto bytes_of_logits = [&](int64_t columns) {
    return (loss.consistency > 0 ? 2 : 1) * most_chunk_rows(model, columns, device) * bytes_of_row(model, columns);
  };
  const int64_t tokens = most_sampled_tokens(model.vocabulary().target);
  const int64_t bytes = bytes_of_logits(tokens) + ScoredTokens::bytes_of_copy(model, tokens);
  if (tokens <= kEosId || bytes <= bytes_of_logits(model.output_layer().padded_outputs())) return std::nullopt;
  return sample_of_first(tokens);
}

void accumulate_gradients(const Transformer& model, const Batch& batch, const TrainingOptions& options,
                          const Tensor& loss_sum, const std::function<void()>& before_backward) {
  const UploadedBatch uploaded(batch_to_score(batch, options.sample), model);
  std::vector<PassOptions> passes(options.loss.consistency > 0 && options.dropout_key ? 2 : 1,
                                  {options.dropout_key, options.retention, nullptr, options.before_sublayer});
  if (passes.size() > 1 && options.dropout_key) passes[1].dropout_key = derive_key(*options.dropout_key, "second pass");
  Tape tape;
  std::vector<Tensor> gradients = [&] {
    std::vector<Tensor> states;
    states.reserve(passes.size());
    for (const PassOptions& pass : passes) states.push_back(model.forward(uploaded, pass, &tape));
    return add_cross_entropy(model, states, uploaded.labels, options, loss_sum);
  }();
  if (before_backward) before_backward();
  for (size_t i = passes.size(); i-- > 0;) model.backward(uploaded, passes[i], std::move(gradients[i]), tape);
}

double negative_log_likelihood(const Ensemble& models, const Batch& batch) {
  if (models.members.size() > 1) {
    const std::vector<float> losses = token_losses(models, batch);
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }
  const UploadedBatch uploaded(batch, models.first());
  const Tensor states = models.first().forward(uploaded, {}, nullptr);
  const Tensor loss_sum = states.new_zeros({}, at::kDouble);
  add_cross_entropy(models.first(), {states}, uploaded.labels, {}, loss_sum);
  return loss_sum.item<double>();
}

std::vector<float> token_losses(const Ensemble& models, const Batch& batch) {
  Tensor sum;
  for (const Transformer* model : models.members) {
    const Tensor own = label_log_probabilities(*model, batch);
    sum = sum.defined() ? sum.logaddexp(own) : own;
  }
  return download<float>(sum.neg_().add_(std::log(models.members.size())));
}

}  // namespace nmt
