#include "train/trainer.h"

#include <c10/util/ScopeExit.h>
#include "base/log.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "ops/precision.h"
#include "train/announcements.h"
#include "train/checkpointing.h"
#include "train/early_stopping.h"

namespace nmt {

Trainer::Trainer(const Config& config, const RunOptions& options, const Device& device, const TrainingInputs& inputs,
                 std::span<const ValidationSet> validation, Stopwatch since_start, PhaseObserver observer)
    : config_(config),
      inputs_(inputs),
      validation_(validation),
      since_start_(since_start),
      observer_(observer ? std::move(observer) : [](int64_t, std::string_view) {}),
      metrics_(config.model_dir),
      learner_(device, inputs.model, config, settle_precision(config.train, device)),
      planner_(config.train, inputs.corpus, learner_, metrics_),
      updater_(config.train, learner_, metrics_, observer_) {
  restore_state(options);
}

int Trainer::run() {
  if (const auto reason = reason_to_stop(); reason && saved_step_ && (validation_.empty() || state_.is_scored())) {
    log::info(
        "Nothing to train: at step {}, this run has already ended: {}. Change that setting to go on, or choose a new "
        "model_dir.",
        state_.step, *reason);
    export_if_best(config_, state_);
    average_at_end(config_, state_);
    return 0;
  }
  start();
  const StopSignal stop_signal;
  try {
    train();
    finish(reason_to_stop().value_or(""));
  } catch (const MemoryExhausted& error) {
    save();
    throw RunError("{} Step {} is saved; the same command resumes from it.", error.what(), state_.step);
  } catch (const DamagedCache& error) {
    save();
    throw RunError("{} Step {} is saved; the same command resumes from it.", error.what(), state_.step);
  } catch (const Diverged& error) {
    set_aside_checkpoints_after(config_.model_dir, last_good_step());
    throw RunError("{} {} Lower params.learning_rate, lengthen the warm-up or change train.precision, and run again.",
                   error.what(), last_good_checkpoint());
  } catch (const c10::AcceleratorError& error) {
    throw RunError(
        "the card failed, and only a new start can use it again: {}\n{} Run the same command again; if this comes "
        "back, run 'nmt-train doctor'.",
        error.msg().substr(0, error.msg().find('\n')), last_good_checkpoint());
  }
  return StopSignal::received() != 0 ? 128 + StopSignal::received() : 0;
}

void Trainer::train() {
  const TrainConfig& train = config_.train;
  UpdateStream updates(inputs_.corpus, state_.seed, planner_.update_size(state_.plan), state_.cursor);
  if (state_.evaluation_due) evaluate();
  while (!reason_to_stop()) {
    const Moment before = now();
    if (const size_t stage = stage_at(before, train); stage != state_.plan.stage) enter_stage(stage);
    if (!make_update(updates)) break;
    const Moment after = now();
    if (is_due(train.save_summary, before, after) || reached_limit(after, train)) report();
    state_.evaluation_due = !evaluators_.empty() && is_due(config_.eval.interval, before, after);
    if (state_.evaluation_due || is_due(train.save_checkpoints, before, after)) save();
    if (state_.evaluation_due && StopSignal::received() == 0) evaluate();
  }
}

void Trainer::restore_state(const RunOptions& options) {
  const int64_t pairs = inputs_.corpus.size();
  if (const auto& checkpoint = inputs_.model.checkpoint; checkpoint && inputs_.start != Start::kFineTune) {
    state_ = state_from_json_text(checkpoint->training_state, checkpoint->folder);
    if (inputs_.start == Start::kResume) saved_step_ = state_.step;
    if (state_.overflows_in_a_row == 0) trusted_step_ = state_.step;
    earlier_seconds_ = state_.seconds;
    if (state_.corpus_pairs != pairs) {
      log::warning("the corpus had {} pairs and now has {}, so the current epoch starts again.",
                   format_count(state_.corpus_pairs), format_count(pairs));
      state_.cursor.position = 0;
    }
    if (options.seed.value_or(state_.seed) != state_.seed) {
      log::warning("this run had --seed {}. The new seed changes the order of the pairs from here on.", state_.seed);
    }
  }
  state_.seed = options.seed.value_or(state_.seed);
  state_.corpus_pairs = pairs;
  if (inputs_.start != Start::kResume) state_.origin = inputs_.origin;
  if (inputs_.start == Start::kFineTune) state_.evaluation_due = true;
  if (validation_.empty()) {
    state_.evaluation_due = false;
    return;
  }
  const std::string fingerprint = validation_.front().fingerprint(config_.eval.scoring);
  if (std::exchange(state_.validation_set, fingerprint) != fingerprint && !state_.evaluations.empty()) {
    log::warning(
        "the validation set or its scoring changed, so early stopping and the choice of the best checkpoint start "
        "afresh.");
    state_.evaluations.clear();
  }
}

void Trainer::load_tensors() {
  const auto& checkpoint = inputs_.model.checkpoint;
  Parameters& parameters = learner_.model().parameters();
  const bool resumes = checkpoint && inputs_.start != Start::kFineTune;
  if (resumes) {
    log::info("Resuming:    '{}', step {}, epoch {:.2f}", checkpoint->folder.string(), state_.step, state_.epochs());
    load_weights(*checkpoint, parameters);
  } else if (checkpoint) {
    log::info("Starting:    from the weights of '{}', with a fresh optimizer and schedule",
              checkpoint->folder.string());
    load_weights_to_translate({&*checkpoint, 1}, parameters);
  } else {
    parameters.initialize(state_.seed);
  }
  if (const MovingAverage* average = learner_.average()) average->restart();
  if (resumes) load_optimizer(*checkpoint, state_, learner_);
}

void Trainer::start() {
  observer_(state_.step + 1, "search");
  for (const ValidationSet& set : validation_)
    evaluators_.emplace_back(config_, learner_.model(), inputs_.model.codec, set);
  planner_.set_up(stage_at(now(), config_.train),
                  [&] { std::ranges::for_each(evaluators_, &Evaluator::check_memory); });
  announce_model(learner_);
  load_tensors();
  set_aside_checkpoints_after(config_.model_dir, state_.step);
  std::set<std::string> redone;
  if (state_.evaluation_due) redone.insert("eval");
  if (state_.unreported.updates > 0) redone.insert("train");
  metrics_.rewind(state_.step, redone);
  settle_plan();
  replace_file(config_.model_dir / "config.yml", config_to_yaml(config_, inputs_.model.config));
  learner_.device().memory().release_cache();
  progress_ = std::make_unique<Progress>(config_.train, now());
  publisher_ = std::make_unique<Publisher>(config_, state_, validation_);
  if (saved_step_) export_if_best(config_, state_);
}

void Trainer::settle_plan() {
  planner_.settle(state_.plan, state_.step + 1);
  const BatchLimit update = planner_.update_size(state_.plan);
  const int64_t epoch_updates = updates_per_epoch(inputs_.corpus, state_.seed, update);
  announce_plan(config_, learner_, state_.plan, update, epoch_updates);
  if (state_.step == 0)
    warn_of_distant_events(config_, epoch_updates, !validation_.empty(), inputs_.start == Start::kFineTune);
  ScheduleConfig schedule = config_.params.schedule;
  if (const auto reference_size = config_.train.autotune.scale_lr) {
    schedule.learning_rate =
        schedule.learning_rate.value_or(0) * static_cast<double>(update.size) / static_cast<double>(*reference_size);
    log::info("Rate:        scaled by {} / {}, to {:g}", update.size, *reference_size, *schedule.learning_rate);
  }
  schedule_ = std::make_unique<Schedule>(schedule, inputs_.model.config.num_units, epoch_updates);
}

void Trainer::enter_stage(size_t stage) {
  observer_(state_.step + 1, "search");
  try {
    planner_.enter_stage(stage);
    settle_plan();
  } catch (const UserError& error) {  // It did fit at the start, so something else has taken the memory since.
    throw MemoryExhausted("{}\n", error.what());
  }
}

int64_t Trainer::last_good_step() const {
  return state_.overflows_in_a_row == 0 ? state_.step : std::max(state_.last_good_step, trusted_step_);
}

std::string Trainer::last_good_checkpoint() const {
  for (const int64_t step : checkpoint_steps(config_.model_dir)) {
    if (step <= last_good_step())
      return fmt::format("The last good checkpoint is '{}'.", checkpoint_folder(config_.model_dir, step).string());
  }
  return "No good checkpoint was saved.";
}

Moment Trainer::now() const { return {state_.step, state_.epochs(), earlier_seconds_ + since_start_.seconds()}; }

std::optional<std::string> Trainer::reason_to_stop() const {
  if (const int signal = StopSignal::received()) return fmt::format("signal {} was received", signal);
  if (const auto limit = reached_limit(now(), config_.train)) return fmt::format("train.{} is reached", *limit);
  const auto& early = config_.eval.early_stopping;
  if (!validation_.empty() && early && should_stop_early(state_.evaluations, *early)) {
    return fmt::format("{} has not improved in {} evaluations (eval.early_stopping)", early->metric, early->steps);
  }
  return std::nullopt;
}

bool Trainer::make_update(UpdateStream& updates) {
  const Stopwatch stopwatch;
  const Update update = updates.next();
  const double data_wait = stopwatch.seconds();
  auto totals = updater_.apply(update.batch, schedule_->rate(state_.step, progress_at(now(), config_.train)), state_);
  if (!totals) return false;
  totals->seconds = stopwatch.seconds();
  totals->data_wait_seconds = data_wait;
  ++state_.step;
  state_.cursor = update.next;
  state_.unreported.add(*totals);
  progress_->show_update(now(), *totals);
  return true;
}

void Trainer::report() {
  const TrainingTotals interval = std::exchange(state_.unreported, {});
  if (interval.updates == 0) return;
  metrics_.write({"train",
                  {{"step", state_.step},
                   {"epoch", state_.epochs()},
                   {"loss", interval.mean_loss()},
                   {"learning_rate", interval.learning_rate},
                   {"gradient_norm", interval.gradient_norm},
                   {"target_tokens", interval.target_tokens},
                   {"pairs", interval.pairs},
                   {"pairs_checksum", int64_t{interval.pairs_checksum}},
                   {"seconds", interval.seconds},
                   {"data_wait_seconds", interval.data_wait_seconds},
                   {"batch_size", state_.plan.sizer.size},
                   {"micro_batches", interval.micro_batches},
                   {"peak_bytes", interval.peak_bytes},
                   {"limit_bytes", learner_.device().memory().limit()},
                   {"allocator_retries", interval.allocator_retries},
                   {"skipped_updates", interval.skipped_updates},
                   {"loss_scale", learner_.model().parameters().type() == at::kHalf ? state_.loss_scaler.scale : 1}}});
  progress_->show_summary(now(), interval);
  publisher_->add_interval(state_, interval);
}

void Trainer::save() {
  observer_(state_.step, "save");
  state_.seconds = now().seconds;
  metrics_.sync();
  if (state_.step == 0 && !saved_step_ && exists(checkpoint_folder(config_.model_dir, 0)))
    return;  // An imported model.
  if (saved_step_ == state_.step) {
    replace_training_state(checkpoint_folder(config_.model_dir, state_.step), to_json_text(state_));
  } else {
    if (!learner_.has_finite_weights())
      throw Diverged("training diverged by step {}: a weight is no longer a number, so nothing was saved.",
                     state_.step);
    save_checkpoint(config_.model_dir, learner_, inputs_.model.codec, state_);
    saved_step_ = state_.step;
  }
  if (state_.overflows_in_a_row > 0) return;  // A run that may be diverging mustn't push the good checkpoints out.
  const EvalRecord* best = best_evaluation(state_.evaluations, deciding_metric(config_.eval));
  prune_checkpoints(config_.model_dir, config_.train.keep_checkpoint_max,
                    best != nullptr ? std::optional(best->step) : std::nullopt);
}

Evaluation Trainer::score_weights(const Evaluator& evaluator) {
  const auto swap_average = [&] {
    if (const MovingAverage* average = learner_.average()) average->swap();
  };
  swap_average();
  const auto swap_back = c10::make_scope_exit(swap_average);
  return evaluator.evaluate(state_.step, [&](int64_t failed_cost, int64_t new_limit) {
    metrics_.write(
        {"oom",
         {{"step", state_.step}, {"phase", "evaluation"}, {"batch_size", failed_cost}, {"new_batch_size", new_limit}}});
  });
}

void Trainer::evaluate() {
  observer_(state_.step, "evaluation");
  std::vector<EvalRecord> records;
  for (const Evaluator& evaluator : evaluators_) {
    const Evaluation evaluation = score_weights(evaluator);
    metrics_.write(evaluation.event);
    publisher_->add_evaluation(evaluator.set(), evaluation);
    records.push_back(evaluation.record);
  }
  learner_.device().memory().release_cache();
  state_.evaluations.push_back(records.front());
  state_.evaluation_due = false;
  save();
  export_if_best(config_, state_);
  publisher_->refresh_report(state_);
}

void Trainer::finish(const std::string& reason) {
  report();
  progress_.reset();
  if (state_.overflows_in_a_row >= kMostOverflows && StopSignal::received() == 0)
    throw Diverged("training diverged: its last {} updates overflowed.", state_.overflows_in_a_row);

  const bool evaluate_now = !evaluators_.empty() && !state_.is_scored() && StopSignal::received() == 0;
  state_.evaluation_due = state_.evaluation_due || evaluate_now;
  save();
  if (evaluate_now) evaluate();
  publisher_->refresh_report(state_);
  if (StopSignal::received() == 0) average_at_end(config_, state_);
  announce_samples(publisher_->samples());
  log::info("Stopped at step {} after {}: {}. Saved '{}'.", state_.step, format_seconds(now().seconds), reason,
            checkpoint_folder(config_.model_dir, state_.step).string());
  const std::string metric = deciding_metric(config_.eval);
  const EvalRecord* best = best_evaluation(state_.evaluations, metric);
  if (best != nullptr && exists(checkpoint_folder(config_.model_dir, best->step))) {
    log::info("The best checkpoint is '{}', with {} {:.2f}.", checkpoint_folder(config_.model_dir, best->step).string(),
              metric, best->metrics.at(metric));
  }
}

}  // namespace nmt
