#include "train/announcements.h"

#include <fmt/ranges.h>

#include "base/log.h"
#include "base/units.h"

namespace nmt {

void announce_model(const Learner& learner) {
  const Device& device = learner.device();
  const ModelConfig& model = learner.model().config();
  log::info("Device:      {}, {} threads; {}", device.name(), device.threads(), learner.model().ops().name());
  log::info("Model:       {} + {} layers, width {}, {} heads, feed-forward {}; {} parameters", model.encoder_layers,
            model.decoder_layers, model.num_units, model.num_heads, model.ffn_inner_dim,
            format_count(learner.model().parameters().count()));
}

void announce_plan(const Config& config, const Learner& learner, const BatchPlan& plan, BatchLimit update,
                   int64_t updates_per_epoch) {
  const TrainConfig& train = config.train;
  const MemoryPool& memory = learner.device().memory();
  if (const auto& frozen = train.stages[plan.stage].freeze_layers; !frozen.empty() || train.stages.size() > 1) {
    log::info("Stage:       {} of {}; frozen: {}", plan.stage + 1, train.stages.size(),
              frozen.empty() ? "nothing" : fmt::format("{}", fmt::join(frozen, ", ")));
  }
  log::info("Memory:      limit {}, of which weights, gradients and optimizer take {}{}", format_bytes(memory.limit()),
            format_bytes(memory.stats().live_bytes), plan.recompute ? "; recomputation is on" : "");
  const std::string accumulation =
      update.unit == train.batch.unit
          ? fmt::format(", accumulated over {} batch(es)", divide_rounding_up(update.size, plan.sizer.size))
          : "";
  log::info("Batch:       up to {} {}; an update is {} {}{}; {} updates an epoch", format_count(plan.sizer.size),
            unit_name(train.batch.unit), format_count(update.size), unit_name(update.unit), accumulation,
            format_count(updates_per_epoch));
}

void warn_of_distant_events(const Config& config, int64_t updates_per_epoch, bool with_eval, bool is_fine_tuning) {
  const auto check = [&](const Period& period, std::string_view event, std::string_view key) {
    const double epochs = period.amount / (period.in_epochs ? 1 : static_cast<double>(updates_per_epoch));
    if (epochs <= (is_fine_tuning ? 5 : 20)) return;
    log::warning("{} is {:.0f} epochs away, at {} updates an epoch. Lower {}; it may be given in epochs, as '1 epoch'.",
                 event, epochs, format_count(updates_per_epoch), key);
  };
  if (with_eval) check(config.eval.interval, "the first evaluation after the start", "eval.steps");
  check(config.params.schedule.warmup, "the end of the warm-up", "params.decay_params.warmup_steps");
}

void announce_samples(std::span<const SampleTranslation> samples) {
  for (const auto& [source, translation, reference] : samples.first(std::min<size_t>(3, samples.size()))) {
    log::info("  source:      {}", source);
    log::info("  translation: {}", translation);
    log::info("  reference:   {}", reference);
  }
}

}  // namespace nmt
