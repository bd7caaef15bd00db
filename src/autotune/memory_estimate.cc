#include "autotune/memory_estimate.h"

#include <fmt/format.h>

#include "base/units.h"
#include "data/micro_batches.h"

namespace nmt {

std::string MemoryEstimate::describe() const {
  return fmt::format("weights {}, gradients {}, optimizer {}, activations {}", format_bytes(weights),
                     format_bytes(gradients), format_bytes(optimizer), format_bytes(activations));
}

MemoryEstimate estimate_memory(const TrainableModel& trainable, BatchExtent batch, bool recompute,
                               std::optional<int> capability) {
  const Transformer& model = trainable.model();
  const Parameters& parameters = model.parameters();
  return {.weights = parameters.weight_bytes() +
                     PositionEncoding::kKeptRows * model.config().num_units * int64_t{sizeof(float)},
          .gradients = parameters.gradient_bytes(),
          .optimizer = trainable.optimizer().state_bytes(capability ? c10::kCUDA : c10::kCPU) +
                       (trainable.keeps_average() ? parameters.size() * int64_t{sizeof(float)} : 0),
          .activations = model.activation_bytes(batch, recompute, capability)};
}

BatchEstimate estimate_batch(const TrainableModel& trainable, Recompute recompute, const SearchBounds& bounds,
                             int64_t limit, std::optional<int> capability) {
  const auto largest = [&](bool recomputing) {
    const auto fits = [&](int64_t size) {
      return estimate_memory(trainable, bounds.extent(size), recomputing, capability).total() <= limit;
    };
    return BatchEstimate{largest_passing(bounds.largest, fits), recomputing};
  };
  const BatchEstimate plain = largest(recompute == Recompute::kTrue);
  const int64_t tokens_to_run_well = capability ? 2048 : 256;
  const bool is_too_small = plain.largest * bounds.tokens_per_unit < tokens_to_run_well;
  if (recompute != Recompute::kAuto || (!is_too_small && plain.largest >= bounds.smallest)) return plain;
  const BatchEstimate recomputed = largest(true);
  return plain.largest < bounds.smallest || 2 * recomputed.largest >= 3 * plain.largest ? recomputed : plain;
}

std::string explain_shortfall(const TrainableModel& trainable, const BatchingConfig& batching, PairShape longest,
                              int64_t limit, std::optional<int> capability) {
  const MemoryEstimate need = estimate_memory(trainable, {longest.cost(), 1, longest.cost()},
                                              batching.recompute != Recompute::kFalse, capability);
  std::string advice = trainable.device().configured_limit() ? "\n- raise train.memory_limit"
                                                             : "\n- close other programs that use this memory";
  if (need.resting() < limit) {
    if (batching.recompute == Recompute::kFalse) advice += "\n- set train.recompute to auto";
    advice += "\n- lower train.maximum_features_length and train.maximum_labels_length";
  }
  return fmt::format(
      "the longest pair ({} source and {} target tokens) doesn't fit in {}. It needs about {}: {}. What would help:{}"
      "\n- a smaller model (model.num_layers, num_units, ffn_inner_dim) or vocabulary (data.subwords.vocab_size)"
      "\n- model.share_embeddings: all, or params.freeze_layers",
      longest.source, longest.target, format_bytes(limit), format_bytes(need.total()), need.describe(), advice);
}

}  // namespace nmt
