#pragma once

#include "batch/token_sample.h"
#include "model/ensemble.h"
#include "model/transformer.h"

// Cross-entropy. The logits exist only a chunk of rows at a time.
namespace nmt {

struct TrainingOptions {
  std::optional<uint64_t> dropout_key;
  LossOptions loss;
  Retention retention = Retention::kUsual;
  const TokenSample* sample = nullptr;    // It has the batch's labels. Without one, all tokens are scored.
  std::optional<c10::DeviceType> device;  // That the chunks are sized for. By default, the model's.
  SublayerObserver before_sublayer;
};

// The largest sample that an update can have, if that takes more memory than scoring all tokens does.
std::optional<TokenSample> hardest_sample(const Transformer& model, const LossOptions& loss, c10::DeviceType device);

// Adds the batch's gradients to the model's, and its summed loss to `loss_sum`, a float64 scalar.
void accumulate_gradients(const Transformer& model, const Batch& batch, const TrainingOptions& options,
                          const Tensor& loss_sum, const std::function<void()>& before_backward = {});

// Summed over the target tokens, without dropout or smoothing.
double negative_log_likelihood(const Ensemble& models, const Batch& batch);
std::vector<float> token_losses(const Ensemble& models, const Batch& batch);  // The same, for each label.

}  // namespace nmt
