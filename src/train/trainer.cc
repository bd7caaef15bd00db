#include "train/trainer.h"

#include <c10/util/ScopeExit.h>

#include "backend/precision.h"
#include "base/log.h"
#include "base/stop_signal.h"
#include "eval/deciding_metric.h"
#include "report/console.h"
#include "run/model_dir.h"
#include "runtime/profiler_range.h"
#include "scoring/metrics.h"
#include "train/resumption.h"
#include "train/worker_sync.h"

namespace nmt {

Trainer::Trainer(const TrainingSetup& setup)
    : setup_(setup),
      config_(setup.config),
      workers_(setup.workers),
      state_(starting_state(setup)),
      earlier_seconds_(state_.seconds),
      metrics_(setup.inputs.model_dir, workers_.rank()),
      trainable_(
          make_trainable(setup.device, setup.inputs.model, config_, resolve_precision(config_.device, setup.device))),
      checkpoints_(setup, trainable_, state_),
      planner_(config_.batching, setup.inputs.corpus.extent(), trainable_,
               [this](const Event& event) { metrics_.write(event); }),
      train_step_(setup, trainable_, metrics_),
      loss_watch_(setup.inputs.model.pipeline.target.vocabulary().size()) {}

void Trainer::train() {
  const TrainConfig& train = config_.train;
  // Where the cores train, one more thread keeps up with them.
  const int data_threads = setup_.device.gpu() ? setup_.device.threads() : 1;
  UpdateStream updates(setup_.inputs.corpus, state_.seed, planner_.update_size(state_.plan), state_.cursor,
                       data_threads);
  if (state_.evaluation_due) evaluate();
  for (sync_stop_state(); !reason_to_stop(); sync_stop_state()) {
    const RunPosition before = now();
    if (const size_t stage = stage_at(before, config_.batching); stage != state_.plan.stage) enter_stage(stage);
    if (!make_update(updates)) continue;
    const RunPosition after = now();
    if (is_due(train.save_summary, before, after) || reached_limit(after, train)) report();
    if (is_save_due_) save();
    if (state_.evaluation_due && signal_ == 0) evaluate();
  }
}

int Trainer::run() {
  sync_stop_state();
  const auto ended = reason_to_stop();
  if (ended && checkpoints_.has_saved() && (setup_.validation.empty() || (state_.is_scored() && !is_penalty_due()))) {
    log::info(
        "Nothing to train: at step {}, this run has already ended: {}. Change that setting to go on, or choose a new "
        "model_dir.",
        state_.step, *ended);
    if (workers_.is_rank_zero()) set_aside_results_after(config_.model_dir, state_.step);
    if (workers_.is_rank_zero()) export_if_best(config_, setup_.inputs.model_dir, state_);
    if (workers_.is_rank_zero()) average_at_end(config_, setup_.inputs.model_dir);
    return 0;
  }
  start();
  const StopSignal stop_signal;
  try {
    train();
    finish();
  } catch (const WorkerFailed&) {
    save_after_failure();
    throw;
  } catch (const Interruption& error) {
    save_after_failure();
    throw RunError("{} Step {} is saved; the same command resumes from it.", error.what(), state_.step);
  } catch (const Diverged& error) {
    checkpoints_.set_aside_diverged();
    throw RunError("{} {} Lower params.learning_rate, lengthen the warm-up or change train.precision, and run again.",
                   error.what(), checkpoints_.name_last_good());
  }
  return signal_ != 0 ? 128 + signal_ : 0;
}

void Trainer::start() {
  setup_.enter_phase(state_.step + 1, "search");
  log::share_own_warnings();
  for (const ValidationSet& set : setup_.validation) evaluators_.emplace_back(config_, live_model_, set, workers_);
  if (!evaluators_.empty()) evaluators_.front().follow_client(setup_.validation);
  planner_.set_up(stage_at(now(), config_.batching),
                  [&] { std::ranges::for_each(evaluators_, &Evaluator::check_memory); });
  suggest_mixed_precision(config_.device, setup_.device);
  announce_model(trainable_);
  checkpoints_.check_disk_space();
  rescore_earlier_best();
  load_starting_tensors(setup_, state_, trainable_);
  checkpoints_.set_aside_later();
  metrics_.rewind(state_.step, state_.events_to_redo());
  if (setup_.exchange != nullptr) sync_weights(*setup_.exchange, trainable_, state_.step);
  resolve_plan();
  trainable_.device().memory().release_cache();
  sync_stop_state();
  if (!workers_.is_rank_zero()) return;
  config_in_force_ = save_config_in_force(
      setup_.inputs.model_dir.path(),
      config_to_yaml(config_, setup_.inputs.model.spec, setup_.inputs.model.usage.options, state_.seed),
      config_.named_files);
  reporter_ = std::make_unique<Reporter>(config_, setup_.inputs.model_dir, state_, setup_.validation, metrics_);
  if (checkpoints_.has_saved()) export_if_best(config_, setup_.inputs.model_dir, state_);
}

void Trainer::finish() {
  const std::string reason = reason_to_stop().value_or("");
  report();
  log::set_status_line("");
  if (state_.overflows_in_a_row >= kMostOverflows && signal_ == 0)
    throw Diverged("training diverged: its last {} updates overflowed.", state_.overflows_in_a_row);
  const bool evaluate_now = !evaluators_.empty() && !state_.is_scored() && signal_ == 0;
  state_.evaluation_due = state_.evaluation_due || evaluate_now;
  save(/*is_stop=*/!is_save_due_ && !reason_to_end());
  if (evaluate_now) evaluate();
  if (is_penalty_due() && signal_ == 0) give_the_best_its_penalty();
  checkpoints_.prune();
  if (!reporter_) return;
  const Outcome result = outcome(reason);
  metrics_.write(end_event(result, state_, reason));
  reporter_->refresh_report(result);
  if (signal_ == 0) average_at_end(config_, setup_.inputs.model_dir);
  announce_samples(reporter_->samples());
  announce_end(result);
}

Outcome Trainer::outcome(const std::optional<std::string>& reason) const {
  return outcome_of(config_, setup_.options, setup_.inputs.model_dir.path() / config_in_force_, state_, reason);
}

// The clock and the signals are all that could set the workers on different courses, so they are read only here.
void Trainer::sync_stop_state() {
  const std::vector<Json> news = workers_.all_gather(
      {earlier_seconds_ + setup_.since_start.seconds(), StopSignal::received(), metrics_.take_held()});
  state_.seconds = news.front().at(0);
  for (const Json& worker : news) {
    if (signal_ == 0) signal_ = worker.at(1);
    for (const Json& event : worker.at(2)) {
      metrics_.write_relayed(event);
      announce_relayed(parse_json(event.get<std::string>()));
    }
  }
}

std::optional<std::string> Trainer::reason_to_stop() const {
  return signal_ != 0 ? StopSignal::describe(signal_) : reason_to_end();
}

std::optional<std::string> Trainer::reason_to_end() const {
  if (const auto limit = reached_limit(now(), config_.train)) return fmt::format("train.{} is reached", *limit);
  const auto& early = config_.eval.early_stopping;
  if (!setup_.validation.empty() && early && should_stop_early(state_.evaluations, *early))
    return fmt::format("{} has not improved in {} evaluations (eval.early_stopping)",
                       metric_title(early->metric, config_.eval.main_scoring), early->steps);
  return std::nullopt;
}

void Trainer::enter_stage(size_t stage) {
  setup_.enter_phase(state_.step + 1, "search");
  try {
    planner_.enter_stage(stage);
    resolve_plan();
  } catch (const UserError& error) {  // It did fit at the start, so something else has taken the memory since.
    throw Interruption("{}\n", error.what());
  }
}

void Trainer::resolve_plan() {
  planner_.resolve(state_.plan, state_.step + 1, workers_);
  const BatchLimit update = planner_.update_size(state_.plan);
  const int64_t epoch_updates = updates_per_epoch(setup_.inputs.corpus, state_.seed, update);
  const Batch next = nmt::make_update(setup_.inputs.corpus, state_.seed, update, state_.cursor).batch;
  announce_plan(config_, trainable_, state_.plan, update, train_step_.count_micro_batches(next, state_.plan),
                epoch_updates, workers_);
  if (state_.step == 0 && workers_.is_rank_zero())
    warn_of_distant_events(config_, epoch_updates, !evaluators_.empty(), setup_.inputs.start == Start::kFineTune);
  ScheduleConfig schedule = config_.params.schedule;
  if (const auto reference_size = config_.batching.autotune.scale_lr) {
    schedule.learning_rate =
        schedule.learning_rate.value_or(0) * static_cast<double>(update.size) / static_cast<double>(*reference_size);
    log::info("Rate:        scaled by {} / {}, to {:g}", update.size, *reference_size, *schedule.learning_rate);
  }
  schedule_ = std::make_unique<Schedule>(schedule, setup_.inputs.model.spec.decoder.num_units, epoch_updates);
  if (workers_.is_rank_zero()) warn_of_rate(*schedule_, schedule.decay_type, setup_.inputs.start == Start::kFresh);
}

// False if a signal came between its micro-batches.
bool Trainer::make_update(UpdateStream& updates) {
  const Stopwatch stopwatch;
  const Update update = updates.next();
  const double data_wait = stopwatch.seconds();
  const double progress = progress_at(now(), config_.train);
  auto totals = train_step_.apply(update.batch, schedule_->rate(state_.step, progress), progress, state_);
  if (!totals) return false;
  totals->seconds = stopwatch.seconds();
  totals->data_wait_seconds = data_wait;
  const RunPosition before = now();
  ++state_.step;
  state_.cursor = update.next;
  state_.penalty_due = chooses_length_penalty(config_.translate);
  state_.unreported.add(*totals);
  checkpoints_.check_folder();
  checkpoints_.prune();
  state_.evaluation_due = !evaluators_.empty() && is_due(config_.eval.interval, before, now());
  is_save_due_ = state_.evaluation_due || is_due(config_.train.save_checkpoints, before, now());
  if (workers_.is_rank_zero()) loss_watch_.add_update(*totals);
  sync_stop_state();
  if (reporter_) reporter_->add_update(now(), *totals);
  return true;
}

void Trainer::report() {
  const TrainingTotals interval = std::exchange(state_.unreported, {});
  if (interval.updates > 0 && reporter_) reporter_->add_interval(state_, interval, trainable_);
}

void Trainer::save(bool is_stop) {
  const ProfilerRange range("checkpoint", state_.step);
  setup_.enter_phase(state_.step, "save");
  if (setup_.exchange != nullptr && std::exchange(synced_step_, state_.step) != state_.step)
    metrics_.write_on_rank_zero(sync_weights(*setup_.exchange, trainable_, state_.step));
  state_.other_plans.clear();
  for (const Json& plan : workers_.all_gather(to_json(state_.plan))) state_.other_plans.push_back(plan_from_json(plan));
  state_.other_plans.erase(state_.other_plans.begin());
  sync_stop_state();
  metrics_.sync();
  checkpoints_.save(is_stop);
}

// Without a word to the others, who are elsewhere in the loop. Between two exchanges the weights are always whole.
void Trainer::save_after_failure() {
  setup_.enter_phase(state_.step, "save");
  metrics_.sync();
  checkpoints_.save(/*is_stop=*/!is_save_due_);
}

EvalRecord Trainer::evaluate_with(const Evaluator& evaluator, bool is_trial) {
  const auto note_split = [&](int64_t failed_cost, int64_t new_limit) {
    metrics_.write(out_of_memory_event(state_.step, "evaluation", failed_cost, new_limit));
  };
  const auto swap_average = [&] {
    if (trainable_.average() != nullptr && !holds_other_weights_) trainable_.average()->swap();
  };
  swap_average();
  const auto swap_back = c10::make_scope_exit(swap_average);
  try {
    if (is_trial) return evaluator.score(state_.step, note_split).record;
    const Evaluation evaluation = evaluator.evaluate(state_.step, note_split);
    evaluator.save_predictions(setup_.inputs.model_dir, std::to_string(state_.step), evaluation);
    if (reporter_) reporter_->add_evaluation(evaluator.set(), evaluation);
    return evaluation.record;
  } catch (const Diverged&) {
    checkpoints_.blame_current_step();
    throw Diverged("training diverged by step {}: on the validation set, the model computes what is not a number.",
                   state_.step);
  }
}

// A stop ends the external scorer, so the evaluation that has just been made may lack its score.
bool Trainer::was_scorer_stopped() {
  if (!config_.eval.external_scorer) return false;
  sync_stop_state();
  return signal_ != 0;
}

// The score that decides, with nothing logged or saved. Nothing if a stop came between.
std::optional<EvalRecord> Trainer::trial_score() {
  std::vector<EvalRecord> records(config_.data.judges_by_mean ? evaluators_.size() : 1);
  for (size_t i = 0; i < records.size(); ++i) {
    records[i] = evaluate_with(evaluators_[i], /*is_trial=*/true);
    if (was_scorer_stopped()) return std::nullopt;
  }
  return mean_of(records);
}

// In place of the weights in training, so only before those are loaded or after their last save. False if that
// checkpoint is gone or damaged.
bool Trainer::load_model_of(int64_t step) {
  std::optional<Checkpoint> checkpoint;
  try {
    checkpoint = open_checkpoint(checkpoint_folder(setup_.inputs.model_dir.path(), step));
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): the caller goes on without it.
  }
  if (std::ranges::count(workers_.all_gather(checkpoint.has_value()), Json(false)) > 0 || !checkpoint) return false;
  live_model_.replace_weights({&*checkpoint, 1});
  holds_other_weights_ = true;
  return true;
}

// So that new scores are compared with one of their own kind.
void Trainer::rescore_earlier_best() {
  const std::optional<int64_t> step = state_.step_to_rescore;
  if (step == state_.step) state_.evaluation_due = true;
  if (!step || step == state_.step || !load_model_of(*step)) return;
  setup_.enter_phase(state_.step, "evaluation");
  std::optional<EvalRecord> record = trial_score();
  holds_other_weights_ = false;
  if (!record || !record->metrics.contains(state_.deciding_metric)) return;
  record->step = *step;
  state_.evaluations.push_back(*record);
  log::info("Step {}, the best so far, is scored again: {} {:.2f}", *step,
            metric_title(state_.deciding_metric, config_.eval.main_scoring),
            record->metrics.at(state_.deciding_metric));
}

bool Trainer::is_penalty_due() const {
  return state_.penalty_due && chooses_length_penalty(config_.translate) &&
         setup_.inputs.model.usage.options.beam_width > 1;
}

// For the saved checkpoint of `step`, whose weights the model holds. False if a stop came between.
bool Trainer::choose_length_penalty(int64_t step) {
  step_with_penalty_ = step;
  const std::string metric = metric_of_translations(config_.eval);
  if (metric.empty()) {
    log::note_once(fmt::format("without a scorer, params.length_penalty: auto stays {:g}.",
                               setup_.inputs.model.usage.options.length_penalty));
    return true;
  }
  const auto set = [&](double penalty) {
    for (Evaluator& evaluator : evaluators_) evaluator.set_length_penalty(penalty);
  };
  std::vector<EvalRecord> trials;
  for (const double penalty : kLengthPenaltiesTried) {
    set(penalty);
    const std::optional<EvalRecord> record = trial_score();
    if (!record) return false;
    trials.push_back(*record);
  }
  const EvalRecord* best = best_evaluation(trials, metric);
  const double chosen = kLengthPenaltiesTried.at(best != nullptr ? best - trials.data() : 0);
  set(chosen);
  checkpoints_.set_length_penalty(step, chosen);
  log::info("Of the length penalties from 0.5 to 3, {:g} gives the best {}. Step {} is saved with it.", chosen,
            metric_title(metric, config_.eval.main_scoring), step);
  return true;
}

// After the last save and the last evaluation.
void Trainer::give_the_best_its_penalty() {
  if (evaluators_.empty()) return;
  setup_.enter_phase(state_.step, "evaluation");
  const EvalRecord* best = chosen_evaluation(state_.evaluations, state_.deciding_metric);
  const bool is_earlier = best != nullptr && best != &state_.evaluations.back();
  const int64_t step = is_earlier && load_model_of(best->step) ? best->step : state_.step;
  if (step_with_penalty_ != step && !choose_length_penalty(step)) return;
  if (reporter_) export_again(config_, setup_.inputs.model_dir, step);
  state_.penalty_due = false;
  save();
}

void Trainer::evaluate() {
  setup_.enter_phase(state_.step, "evaluation");
  if (is_penalty_due() && reached_limit(now(), config_.train)) {  // So that the last score is that of the saved model.
    if (!choose_length_penalty(state_.step)) return;
  }
  std::vector<EvalRecord> records;
  records.reserve(evaluators_.size());
  for (const Evaluator& evaluator : evaluators_) {
    records.push_back(evaluate_with(evaluator));
    if (was_scorer_stopped()) return;  // It stays due, so the next start makes it.
  }
  trainable_.device().memory().release_cache();
  state_.evaluations.push_back(config_.data.judges_by_mean ? mean_of(records) : records.front());
  if (const auto& metrics = state_.evaluations.back().metrics;
      config_.data.judges_by_mean && metrics.contains(state_.deciding_metric)) {
    log::info("The mean over the {} sets: {} {:.2f}", records.size(),
              metric_title(state_.deciding_metric, config_.eval.main_scoring), metrics.at(state_.deciding_metric));
  }
  shorten_history(state_.evaluations, config_.eval);
  state_.evaluation_due = false;
  save();
  checkpoints_.prune();
  if (!reporter_) return;
  export_if_best(config_, setup_.inputs.model_dir, state_);
  reporter_->refresh_report(outcome(std::nullopt));
}

}  // namespace nmt
