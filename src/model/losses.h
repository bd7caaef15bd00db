#pragma once

#include "model/ensemble.h"
#include "model/transformer.h"

// Cross-entropy. The logits exist only a chunk of rows at a time.
namespace nmt {

// Of the logits that exist at once: enough for an efficient GEMM, within a number of bytes for a large vocabulary.
int64_t loss_chunk_rows(const Transformer& model, c10::DeviceType device);

struct TrainingOptions {
  std::optional<uint64_t> dropout_key;
  LossOptions loss;
  Retention retention = Retention::kUsual;
  std::optional<int64_t> chunk_rows;  // By default, those of the model's device.
};

// Adds the batch's gradients to the model's, and its summed loss to `loss_sum`, a float64 scalar.
void accumulate_gradients(const Transformer& model, const Batch& batch, const TrainingOptions& options,
                          const Tensor& loss_sum, const std::function<void()>& before_backward = {});

// Summed over the target tokens, without dropout or smoothing.
double negative_log_likelihood(const Ensemble& models, const Batch& batch);
std::vector<float> token_losses(const Ensemble& models, const Batch& batch);  // The same, for each label.

}  // namespace nmt
