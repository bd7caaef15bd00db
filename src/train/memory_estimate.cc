#include "train/memory_estimate.h"

#include <fmt/format.h>

#include "base/units.h"
#include "budget/search.h"

namespace nmt {

std::string MemoryEstimate::describe() const {
  return fmt::format("weights {}, gradients {}, optimizer {}, activations {}", format_bytes(weights),
                     format_bytes(gradients), format_bytes(optimizer), format_bytes(activations));
}

MemoryEstimate estimate_memory(const Learner& learner, int64_t tokens, bool recompute, c10::DeviceType device) {
  const Transformer& model = learner.model();
  const Parameters& parameters = model.parameters();
  return {.weights = parameters.weight_bytes() +
                     PositionEncoding::kKeptRows * model.config().num_units * int64_t{sizeof(float)},
          .gradients = parameters.gradient_bytes(),
          .optimizer = learner.optimizer().state_bytes(device) +
                       (learner.keeps_average() ? parameters.size() * int64_t{sizeof(float)} : 0),
          .activations = model.activation_bytes(tokens, recompute, device)};
}

BatchEstimate estimate_batch(const Learner& learner, Recompute recompute, const SearchBounds& bounds, int64_t limit,
                             c10::DeviceType device) {
  const auto largest = [&](bool recomputing) {
    const auto fits = [&](int64_t size) {
      return estimate_memory(learner, size * bounds.tokens_per_unit, recomputing, device).total() <= limit;
    };
    return BatchEstimate{largest_passing(bounds.largest, fits), recomputing};
  };
  const BatchEstimate plain = largest(recompute == Recompute::kTrue);
  const int64_t tokens_to_run_well = device == c10::kCPU ? 256 : 2048;
  const bool is_too_small = plain.largest * bounds.tokens_per_unit < tokens_to_run_well;
  if (recompute != Recompute::kAuto || (!is_too_small && plain.largest >= bounds.smallest)) return plain;
  const BatchEstimate recomputed = largest(true);
  return plain.largest < bounds.smallest || 2 * recomputed.largest >= 3 * plain.largest ? recomputed : plain;
}

std::string explain_shortfall(const Learner& learner, const TrainConfig& train, PairShape longest, int64_t limit,
                              c10::DeviceType device) {
  const MemoryEstimate need = estimate_memory(learner, longest.cost(), train.recompute != Recompute::kFalse, device);
  std::string advice =
      train.memory_limit ? "\n- raise train.memory_limit" : "\n- close other programs that use this memory";
  if (need.resting() < limit) {
    if (train.recompute == Recompute::kFalse) advice += "\n- set train.recompute to auto";
    advice += "\n- lower train.maximum_features_length and train.maximum_labels_length";
  }
  return fmt::format(
      "the longest pair ({} source and {} target tokens) doesn't fit in {}. It needs about {}: {}. What would help:{}"
      "\n- a smaller model (model.num_layers, num_units, ffn_inner_dim) or vocabulary (data.subwords.vocab_size)"
      "\n- model.share_embeddings: all, or params.freeze_layers",
      longest.source, longest.target, format_bytes(limit), format_bytes(need.total()), need.describe(), advice);
}

}  // namespace nmt
