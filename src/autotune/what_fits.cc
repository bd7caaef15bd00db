#include "autotune/what_fits.h"

#include <fmt/ranges.h>

#include "base/error.h"

namespace nmt {
namespace {

MemoryEstimate need_of_longest_pair(MemoryEstimator& estimator, const BatchingConfig& batching, PairShape longest,
                                    Offload level) {
  return estimator.estimate(longest, {1, BatchUnit::kExamples}, retention_for(batching.recompute != Recompute::kFalse),
                            level);
}

int64_t micro_batches_in_an_update(const BatchingConfig& batching, const SearchBounds& bounds, int64_t largest) {
  if (!batching.update) return 1;
  const int64_t update_tokens =
      batching.update->size * (batching.update->unit == BatchUnit::kTokens ? 1 : bounds.longest.cost());
  return divide_rounding_up(update_tokens, size_to_choose(batching, bounds, largest) * bounds.tokens_per_unit);
}

LevelEstimate estimate_level(const TrainableModel& trainable, MemoryEstimator& estimator,
                             const BatchingConfig& batching, const SearchBounds& bounds, MemoryLimits limits,
                             Offload level) {
  const MemoryEstimate need = need_of_longest_pair(estimator, batching, bounds.longest, level);
  LevelEstimate estimate{level, need.total(), need.host};
  if (need.total() > limits.device || need.host > limits.host) return estimate;
  estimate.batch = estimator.largest_batch(batching.recompute, bounds, limits.device, level);
  estimate.cost = trainable.layout(level).cost(micro_batches_in_an_update(batching, bounds, estimate.batch.largest));
  return estimate;
}

std::string describe_need(const LevelEstimate& estimate) {
  return format_bytes(estimate.least_bytes) +
         (estimate.host_bytes > 0 ? fmt::format(", and {} of RAM", format_bytes(estimate.host_bytes)) : "");
}

// A line for each way to offload that would fit but for `train.offload` or the RAM.
std::string advise_offloading(const TrainableModel& trainable, MemoryEstimator& estimator, BatchingConfig batching,
                              const SearchBounds& bounds, MemoryLimits limits) {
  const bool was_set = std::exchange(batching.offload, std::nullopt).has_value();
  const auto chosen_with = [&](int64_t host_limit) {
    return estimate_chosen_level(trainable, estimator, batching, bounds, {limits.device, host_limit});
  };
  if (const LevelEstimate own = chosen_with(limits.host); own.batch.largest > 0)
    return was_set ? fmt::format("\n- --set train.offload=auto needs {}", describe_need(own)) : "";
  const LevelEstimate with_more = chosen_with(INT64_MAX);
  if (with_more.batch.largest == 0) return "";
  return fmt::format("\n- more free RAM: with offloading it needs {}, of which only {} can be spared",
                     describe_need(with_more), format_bytes(limits.host));
}

std::string advise_methods(const TrainableModel& trainable, const std::vector<MethodEstimate>& estimates,
                           bool sets_offload) {
  std::string advice;
  const bool has_lora = trainable.model().spec().has_lora();
  for (const auto& [method, plain, chosen] : estimates) {
    const bool is_own = method->has_lora == has_lora && method->storage == trainable.optimizer().config().storage;
    if (chosen.batch.largest == 0 || is_own) continue;
    std::vector<std::string> settings = method->settings();
    if (has_lora) settings.erase(settings.begin());
    if (settings.empty()) continue;
    const bool drops_average = trainable.keeps_average() && method->storage.master_weights != NumberFormat::kFloat32;
    if (drops_average) settings.emplace_back("train.moving_average_decay=null");
    if (sets_offload) settings.emplace_back("train.offload=auto");
    advice += fmt::format("\n- --set {} needs {}{}", fmt::join(settings, " "), describe_need(chosen),
                          method->has_lora && !has_lora ? ", in a new run from --checkpoint_path" : "");
  }
  return advice;
}

}  // namespace

LevelEstimate estimate_chosen_level(const TrainableModel& trainable, MemoryEstimator& estimator,
                                    const BatchingConfig& batching, const SearchBounds& bounds, MemoryLimits limits) {
  const Offload level =
      choose_offload(estimator, batching, bounds, limits).value_or(batching.offload.value_or(Offload::kNone));
  return estimate_level(trainable, estimator, batching, bounds, limits, level);
}

std::vector<MethodEstimate> estimate_methods(const TrainableModel& trainable, std::optional<int> capability,
                                             const BatchingConfig& batching, const SearchBounds& bounds,
                                             MemoryLimits limits) {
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
      const LevelEstimate plain = estimate_level(*changed, estimator, batching, bounds, limits, Offload::kNone);
      if (plain.least_bytes > worst.plain.least_bytes)
        worst = {&method, plain, estimate_chosen_level(*changed, estimator, batching, bounds, limits)};
    }
    estimates.push_back(worst);
  }
  return estimates;
}

std::string explain_shortfall(const TrainableModel& trainable, std::optional<int> capability,
                              const BatchingConfig& batching, const SearchBounds& bounds, MemoryLimits limits) {
  MemoryEstimator estimator(trainable, capability);
  const std::vector<Offload> levels = possible_levels(estimator, batching.offload, limits.host);
  const Offload level = levels.empty() ? batching.offload.value_or(Offload::kNone) : levels.back();
  const MemoryEstimate need = need_of_longest_pair(estimator, batching, bounds.longest, level);
  BatchingConfig automatic = batching;
  automatic.offload.reset();
  std::vector<MethodEstimate> methods = estimate_methods(trainable, capability, automatic, bounds, limits);
  if (!levels.empty())  // The estimate may be too kind, so a method must at least need less.
    std::erase_if(methods, [&](const MethodEstimate& each) { return each.chosen.least_bytes >= need.total(); });
  std::string advice = advise_offloading(trainable, estimator, batching, bounds, limits) +
                       advise_methods(trainable, methods, capability && batching.offload);
  advice += trainable.device().configured_limit() && !levels.empty() ? "\n- raise train.memory_limit"
                                                                     : "\n- close other programs that use this memory";
  if (need.on_device() < limits.device && !levels.empty()) {
    if (batching.recompute == Recompute::kFalse) advice += "\n- set train.recompute to auto";
    advice += "\n- lower train.maximum_features_length and train.maximum_labels_length";
  }
  const std::string cause =
      levels.empty()
          ? fmt::format("train.offload: {} needs {} of RAM, and only {} can be spared.", name_of(level),
                        format_bytes(need.host), format_bytes(limits.host))
          : fmt::format("the longest pair ({} source and {} target tokens) doesn't fit in {}. {} needs about {}: {}.",
                        bounds.longest.source, bounds.longest.target, format_bytes(limits.device),
                        level == Offload::kNone ? "It" : "Even with offloading, it", format_bytes(need.total()),
                        need.describe());
  return fmt::format(
      "{} What would help:{}"
      "\n- a smaller model (model.num_layers, num_units, ffn_inner_dim) or vocabulary (data.subwords.vocab_size, or "
      "update_vocab --trim)"
      "\n- model.share_embeddings: all, or params.freeze_layers",
      cause, advice);
}

}  // namespace nmt
