#include "autotune/what_fits.h"

#include <fmt/ranges.h>

#include "base/error.h"

namespace nmt {
namespace {

MemoryEstimate need_of_longest_pair(MemoryEstimator& estimator, const BatchingConfig& batching, PairShape longest) {
  return estimator.estimate(longest, {1, BatchUnit::kExamples}, retention_for(batching.recompute != Recompute::kFalse));
}

}  // namespace

std::vector<MethodEstimate> estimate_methods(const TrainableModel& trainable, std::optional<int> capability,
                                             const BatchingConfig& batching, const SearchBounds& bounds,
                                             int64_t limit) {
  const Transformer& model = trainable.model();
  std::vector<MethodEstimate> estimates;
  for (const Method& method : all_methods()) {
    if (model.spec().has_lora() && !method.has_lora) continue;
    OptimizerConfig optimizer = trainable.optimizer().config();
    optimizer.storage = method.storage;
    if (method.storage.master_weights != NumberFormat::kFloat32) optimizer.moving_average_decay.reset();
    std::optional<TrainableModel> changed;
    try {
      changed.emplace(trainable.device(), method.apply_to(model.spec()), model.vocabulary(), optimizer,
                      trainable.loss(), model.parameters().type(), batching.frozen_by_stage());
    } catch (const UserError&) {  // All layers are frozen, so LoRA would have nothing to train.
      continue;
    }
    MethodEstimate worst{&method};
    for (const Stage& stage : batching.stages) {
      changed->model().parameters().freeze(stage.freeze_layers);
      MemoryEstimator estimator(*changed, capability);
      const int64_t bytes = need_of_longest_pair(estimator, batching, bounds.longest).total();
      if (bytes > worst.least_bytes)
        worst = {&method, bytes,
                 bytes <= limit ? estimator.largest_batch(batching.recompute, bounds, limit) : BatchEstimate()};
    }
    estimates.push_back(worst);
  }
  return estimates;
}

std::string explain_shortfall(const TrainableModel& trainable, std::optional<int> capability,
                              const BatchingConfig& batching, const SearchBounds& bounds, int64_t limit) {
  MemoryEstimator estimator(trainable, capability);
  const MemoryEstimate need = need_of_longest_pair(estimator, batching, bounds.longest);
  std::string advice;
  const bool has_lora = trainable.model().spec().has_lora();
  for (const auto& [method, bytes, batch] : estimate_methods(trainable, capability, batching, bounds, limit)) {
    if (bytes > limit || bytes >= need.total()) continue;
    std::vector<std::string> settings = method->settings();
    if (has_lora) settings.erase(settings.begin());
    const bool drops_average = trainable.keeps_average() && method->storage.master_weights != NumberFormat::kFloat32;
    if (drops_average) settings.emplace_back("train.moving_average_decay=null");
    advice += fmt::format("\n- --set {} needs {}{}", fmt::join(settings, " "), format_bytes(bytes),
                          method->has_lora && !has_lora ? ", in a new run from --checkpoint_path" : "");
  }
  advice += trainable.device().configured_limit() ? "\n- raise train.memory_limit"
                                                  : "\n- close other programs that use this memory";
  if (need.resting() < limit) {
    if (batching.recompute == Recompute::kFalse) advice += "\n- set train.recompute to auto";
    advice += "\n- lower train.maximum_features_length and train.maximum_labels_length";
  }
  return fmt::format(
      "the longest pair ({} source and {} target tokens) doesn't fit in {}. It needs about {}: {}. What would help:{}"
      "\n- a smaller model (model.num_layers, num_units, ffn_inner_dim) or vocabulary (data.subwords.vocab_size, or "
      "update_vocab --trim)"
      "\n- model.share_embeddings: all, or params.freeze_layers",
      bounds.longest.source, bounds.longest.target, format_bytes(limit), format_bytes(need.total()), need.describe(),
      advice);
}

}  // namespace nmt
