#include "report/reporter.h"

#include "base/log.h"
#include "base/units.h"
#include "convert/exports.h"
#include "run/averages.h"
#include "run/model_dir.h"

namespace nmt {
namespace {

void attempt(std::string_view what, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    log::warning("{} failed: {} The checkpoints are unharmed.", what, error.what());
  }
}

}  // namespace

Reporter::Reporter(const Config& config, const Folder& model_dir, const TrainState& state,
                   std::span<const ValidationSet> sets, MetricsLog& metrics)
    : config_(config),
      metrics_(metrics),
      progress_(config.train, position_of(state)),
      report_(model_dir, config.eval, config.data.train_files),
      training_events_(model_dir, "", state.step + (state.unreported.updates > 0 ? 0 : 1)) {
  for (const ValidationSet& set : sets) {
    const Path folder = Path("eval") / (set.name == kDefaultSetName ? "" : set.name);
    evaluation_events_.try_emplace(set.name, model_dir, folder, state.step + (state.is_scored() ? 1 : 0));
  }
}

void Reporter::add_interval(const TrainState& state, const TrainingTotals& interval, const TrainableModel& trainable) {
  metrics_.write({"train",
                  {{"step", state.step},
                   {"epoch", state.epochs()},
                   {"loss", interval.mean_loss()},
                   {"learning_rate", interval.learning_rate},
                   {"gradient_norm", interval.gradient_norm},
                   {"target_tokens", interval.target_tokens},
                   {"pairs", interval.pairs},
                   {"pairs_checksum", int64_t{interval.pairs_checksum}},
                   {"seconds", interval.seconds},
                   {"data_wait_seconds", interval.data_wait_seconds},
                   {"batch_size", state.plan.sizer.size},
                   {"micro_batches", interval.micro_batches},
                   {"peak_bytes", interval.peak_bytes},
                   {"limit_bytes", trainable.device().memory().limit()},
                   {"allocator_retries", interval.allocator_retries},
                   {"skipped_updates", interval.skipped_updates},
                   {"loss_scale", trainable.model().parameters().type() == at::kHalf ? state.loss_scaler.scale : 1}}});
  if (interval.peak_bytes >= memory_.peak) {
    const RestingMemory resting = trainable.resting();
    memory_ = {.weights = resting.weights,
               .gradients = resting.gradients,
               .optimizer = resting.optimizer,
               .offloaded = resting.host,
               .peak = interval.peak_bytes,
               .limit = trainable.device().memory().limit()};
  }
  progress_.show_summary(position_of(state), interval);
  // The tags are OpenNMT-tf's.
  const auto rate = [&](int64_t count) { return static_cast<double>(count) / interval.seconds; };
  training_events_.write(state.step, {{"loss", interval.mean_loss()},
                                      {"optim/learning_rate", interval.learning_rate},
                                      {"gradients/global_norm", interval.gradient_norm},
                                      {"steps_per_sec", rate(interval.updates)},
                                      {"words_per_sec/source", rate(interval.source_tokens)},
                                      {"words_per_sec/target", rate(interval.target_tokens)}});
}

void Reporter::add_evaluation(const ValidationSet& set, const Evaluation& evaluation) {
  metrics_.write(evaluation.event);
  std::map<std::string, double> scalars;
  for (const auto& [metric, value] : evaluation.record.metrics) scalars["metrics/" + metric] = value;
  evaluation_events_.at(set.name).write(evaluation.record.step, scalars);
  const auto earlier = std::ranges::find(reviews_, set.name, &Review::set);
  Review& review = earlier != reviews_.end() ? *earlier : reviews_.emplace_back();
  review = review_translations(set, evaluation.predictions, *evaluation.references, evaluation.scoring,
                               evaluation.record.metrics.contains("bleu"), evaluation.record.step);
  review.missed_terms = evaluation.missed_terms;
}

std::span<const SampleTranslation> Reporter::samples() const {
  if (reviews_.empty()) return {};
  return reviews_.front().first;
}

void export_if_best(const Config& config, const Folder& model_dir, const TrainState& state) {
  const EvalRecord* best =
      config.eval.export_on_best ? best_evaluation(state.evaluations, *config.eval.export_on_best) : nullptr;
  if (best == nullptr || best->step != state.step) return;
  attempt("the export", [&] {
    const Path run = model_dir.path();
    const Path folder = run / "export" / std::to_string(state.step);
    const Checkpoint checkpoint = open_checkpoint(checkpoint_folder(run, state.step));
    if (is_whole_export(folder) && !is_export_of(folder, checkpoint)) set_aside(run, folder);
    if (!is_whole_export(folder))
      export_checkpoint(checkpoint, config.eval.export_format, config.data, Json::object(), folder);
    prune_exports(folder.parent_path(), config.eval.max_exports_to_keep, state.kept_steps);
  });
}

void export_again(const Config& config, const Folder& model_dir, int64_t step) {
  attempt("the export", [&] {
    const Path folder = model_dir.path() / "export" / std::to_string(step);
    if (!is_whole_export(folder)) return;
    const Checkpoint checkpoint = open_checkpoint(checkpoint_folder(model_dir.path(), step));
    if (!is_export_of(folder, checkpoint))
      export_checkpoint(checkpoint, config.eval.export_format, config.data, Json::object(), folder);
  });
}

void average_at_end(const Config& config, const Folder& model_dir) {
  if (config.train.average_last_checkpoints == 0) return;
  attempt("the average", [&] {
    const Path run = model_dir.path();
    average_checkpoints(run, config.train.average_last_checkpoints, run / "avg");
    prune_checkpoints(run / "avg", 1);
  });
}

}  // namespace nmt
