#include "report/console.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/units.h"
#include "optim/methods.h"
#include "report/timeline.h"

namespace nmt {
namespace {

void explain_tied_weights(const Transformer& model) {
  const Parameters& parameters = model.parameters();
  const std::string table = embedding_group(model.spec(), Side::kTarget);
  if (parameters.is_frozen("embeddings/shared"))
    log::info("Note: both languages have one embedding table, so it is frozen for both.");
  if (!model.spec().shares_output_embeddings() ||
      parameters.is_frozen(table) == parameters.is_frozen(kOutputLayerGroup))
    return;
  if (parameters.is_frozen(table)) {
    log::info("Note: the output layer is tied to {}, so its weights are frozen too, and only its bias trains.", table);
  } else {
    log::warning(
        "the output layer is tied to {0}, so only its bias is frozen. To freeze its weights, add {0} to freeze_layers.",
        table);
  }
}

constexpr double kSecondsBetweenRedraws = 0.5;
constexpr double kLongestSilence = 120;  // Without a terminal, when summaries are far apart.
constexpr int kWidestBar = 30;
constexpr int kColumnsForStep = 100;  // In fewer, the step would crowd out the bar.

}  // namespace

void announce_model(const TrainableModel& trainable) {
  const Device& device = trainable.device();
  const ModelSpec& model = trainable.model().spec();
  const auto each = [&](int64_t StackSpec::* size) {
    if (model.encoder.*size == model.decoder.*size) return std::to_string(model.encoder.*size);
    return fmt::format("{} and {}", model.encoder.*size, model.decoder.*size);
  };
  log::info("Device:      {}, {}; {}", device.name(), count_of(device.threads(), "thread"),
            trainable.model().backend().name());
  log::info("Model:       {} + {} layers, width {}, {} heads, feed-forward {}; {} parameters", model.encoder.num_layers,
            model.decoder.num_layers, each(&StackSpec::num_units), each(&StackSpec::num_heads),
            each(&StackSpec::ffn_inner_dim), format_count(trainable.model().parameters().count()));
  if (model.has_lora()) {
    int64_t own = 0;
    for (const Parameter& parameter : trainable.model().parameters().all())
      own += parameter.is_base ? 0 : parameter.size();
    const int64_t tokens = model.lora.new_tokens ? std::ranges::max(*model.lora.new_tokens) : 0;
    log::info("LoRA:        rank {}, alpha {}; only its {} parameters train{}", model.lora.rank, model.lora.alpha,
              format_count(own),
              tokens > 0 ? fmt::format(", among them the rows of {} new tokens", format_count(tokens)) : "");
  }
  if (const auto settings = Method{.storage = trainable.optimizer().config().storage}.settings(); !settings.empty())
    log::info("Storage:     {}", fmt::join(settings, ", "));
}

void announce_plan(const Config& config, const TrainableModel& trainable, const BatchPlan& plan, BatchLimit update,
                   int64_t micro_batches, int64_t updates_per_epoch, const ProcessGroup& workers) {
  const BatchingConfig& batching = config.batching;
  const MemoryPool& memory = trainable.device().memory();
  if (const auto& frozen = batching.stages[plan.stage].freeze_layers; !frozen.empty() || batching.stages.size() > 1) {
    log::info("Stage:       {} of {}; frozen: {}", plan.stage + 1, batching.stages.size(),
              frozen.empty() ? "nothing" : fmt::format("{}", fmt::join(frozen, ", ")));
    if (workers.is_rank_zero()) explain_tied_weights(trainable.model());
  }
  log::info("Memory:      limit {}, of which weights, gradients and optimizer take {}{}", format_bytes(memory.limit()),
            format_bytes(memory.stats().live_bytes), plan.recompute ? "; recomputation is on" : "");
  for (int rank = 0; const Json& worker : workers.all_gather({trainable.offload(), trainable.resting().host})) {
    if (const auto level = worker.at(0).get<Offload>(); level != Offload::kNone)
      log::info("Offloading:  {}{}", workers.is_alone() ? "" : fmt::format("for worker {}, ", rank),
                describe_offload(level, worker.at(1)));
    ++rank;
  }
  std::vector<std::string> sizes;
  std::vector<int64_t> counts;
  for (const Json& worker : workers.all_gather({plan.sizer.size, micro_batches})) {
    sizes.push_back(format_count(worker.at(0)));
    counts.push_back(worker.at(1));
  }
  const std::string accumulation = counts == std::vector<int64_t>{1}
                                       ? ", the next in one micro-batch"
                                       : fmt::format(", the next in {} micro-batches", fmt::join(counts, " + "));
  log::info("Batch:       up to {} {}; an update is {} {}{}; {} updates an epoch", fmt::join(sizes, " + "),
            unit_name(batching.batch.unit), format_count(update.size), unit_name(update.unit), accumulation,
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

void announce_relayed(const Json& event) {
  if (event.at("event") != "oom") return;
  log::info(
      "Step {}: worker {} ran out of memory, and redid its share in micro-batches of at most {}; nothing is lost.",
      event.at("step").dump(), event.at("worker").dump(), format_count(event.at("new_batch_size")));
}

void announce_end(const Outcome& outcome) {
  log::info("{}", outcome.position);
  if (!outcome.verdict.empty()) log::info("{}", outcome.verdict);
  if (outcome.translate.empty()) return;
  log::info("To translate: {}", outcome.translate);
  log::info("To export:    {}", outcome.export_model);
  log::info("To go on:     {}", outcome.go_on);
}

Progress::~Progress() { log::set_status_line(""); }

std::string Progress::describe(const RunPosition& now, const TrainingTotals& totals) const {
  const auto tokens = static_cast<double>(totals.target_tokens);
  const auto left = seconds_left(now, start_, train_);
  return fmt::format("epoch {:.2f}  loss {:.3f}  {:.2f} steps/s  {} tokens/s{}", now.epochs, totals.mean_loss(),
                     static_cast<double>(totals.updates) / totals.seconds,
                     format_count(std::llround(tokens / totals.seconds)),
                     left ? fmt::format("  {} left", format_seconds(*left)) : "");
}

void Progress::show_update(const RunPosition& now, const TrainingTotals& update) {
  unshown_.add(update);
  const int columns = log::terminal_width();
  if (since_shown_.seconds() < (columns > 0 ? kSecondsBetweenRedraws : kLongestSilence)) return;
  std::string line = describe(now, std::exchange(unshown_, {}));
  since_shown_ = {};
  if (columns == 0) return log::info("step {}  {}", now.step, line);
  if (columns >= kColumnsForStep) line = fmt::format("step {}  {}", now.step, line);
  const int bar_width = std::min(kWidestBar, columns - static_cast<int>(line.size()) - 4);
  if (const double done = progress_at(now, train_); done > 0 && bar_width >= 4) {
    line = draw_bar(done, bar_width) + " " + line;
  }
  log::set_status_line(line.substr(0, columns - 1));
}

void Progress::show_summary(const RunPosition& now, const TrainingTotals& interval) {
  log::info("step {}  {}", now.step, describe(now, interval));
  if (log::terminal_width() > 0) return;
  unshown_ = {};
  since_shown_ = {};
}

}  // namespace nmt
