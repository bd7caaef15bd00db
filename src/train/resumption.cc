#include "train/resumption.h"

#include "base/log.h"
#include "base/units.h"
#include "checkpoint/tensor_files.h"
#include "convert/huggingface/architecture.h"
#include "eval/deciding_metric.h"
#include "eval/set_references.h"
#include "train/checkpointer.h"
#include "train/first_weights.h"

namespace nmt {
namespace {

TrainState saved_state(const TrainingSetup& setup, const Checkpoint& checkpoint) {
  TrainState state = state_from_json_text(checkpoint.training_state, checkpoint.folder);
  if (const int64_t pairs = setup.inputs.corpus.size(); state.corpus_pairs != pairs && state.corpus_pairs > 0) {
    log::warning("the corpus had {} pairs and now has {}, so the current epoch starts again.",
                 format_count(state.corpus_pairs), format_count(pairs));
    state.cursor.position = 0;
  }
  // One that comes from OpenNMT-tf has no corpus yet, and no seed.
  if (setup.options.seed.value_or(state.seed) != state.seed && state.corpus_pairs > 0)
    log::warning("this run had --seed {}. The new seed changes the order of the pairs from here on.", state.seed);
  // A worker that is new to the run starts from the first one's plan, and searches if that isn't made for it.
  const auto plans = std::exchange(state.other_plans, {});
  if (const int rank = setup.workers.rank(); rank > 0 && rank <= std::ssize(plans)) state.plan = plans[rank - 1];
  return state;
}

// What was the best by the old rule may be better than anything by the new one, so it is never pruned.
void keep_earlier_best(TrainState& state, const std::string& metric, const std::string& reason, const Path& model_dir) {
  const EvalRecord* best = best_evaluation(state.evaluations, metric);
  if (best == nullptr) return;
  state.kept_steps.insert(best->step);
  const bool is_there =
      exists(checkpoint_folder(model_dir, best->step)) || exists(model_dir / "export" / std::to_string(best->step));
  log::warning_once(fmt::format(
      "{}.{}", reason,
      is_there ? fmt::format(" Step {}, the best so far by {}, is kept besides.", best->step, metric) : ""));
}

void follow_scoring(const TrainingSetup& setup, TrainState& state) {
  const EvalConfig& eval = setup.config.eval;
  if (state.deciding_metric.empty()) {  // An older checkpoint: its metric is unknown, and its `tags` counted all lines.
    state.kept_steps = best_steps(state.evaluations);
    for (EvalRecord& record : state.evaluations) record.metrics.erase("tags");
    state.deciding_metric = deciding_metric(eval);
  }
  if (setup.validation.empty()) return;
  std::string fingerprint;
  for (const ValidationSet& set :
       setup.validation.first(setup.config.data.judges_by_mean ? setup.validation.size() : 1))
    fingerprint += set.fingerprint(references_of(set, setup.inputs.model.pipeline).fit(eval.scoring).key());
  for (const std::string& name : setup.config.infer.files_in_use()) fingerprint += name;
  const bool is_other_set = std::exchange(state.validation_set, fingerprint) != fingerprint;
  const EvalRecord* best = best_evaluation(state.evaluations, state.deciding_metric);
  if (is_other_set && best != nullptr && setup.inputs.start == Start::kResume) state.step_to_rescore = best->step;
  for (const auto& [stored, wanted] : {std::pair{&state.deciding_metric, deciding_metric(eval)},
                                       {&state.export_metric, eval.export_on_best.value_or(state.export_metric)}}) {
    if (is_other_set || *stored != wanted) {
      keep_earlier_best(state, *stored,
                        is_other_set ? "the validation set or its scoring changed, so early stopping and the choice of "
                                       "the best checkpoint start afresh"
                                     : fmt::format("the best is now chosen afresh, by {}", wanted),
                        setup.config.model_dir);
    }
    *stored = wanted;
  }
  if (is_other_set) state.evaluations.clear();
}

// A new model's are those of the family of Hugging Face that has its norms.
void fill_position_tables(const ModelSpec& model, const Parameters& parameters) {
  for (const Side side : kSides) {
    const StackSpec& stack = model.stack(side);
    if (stack.position_table == 0) continue;
    const std::vector<float> table =
        hf::sinusoid_table(stack.pre_norm ? Family::kM2m100 : Family::kMarian, stack, /*pad_id=*/1);
    write_from_host(
        parameters.at(positions_group(side) + "/encodings").stored(),
        [&](int64_t first, std::span<float> values) { std::copy_n(&table[first], values.size(), values.begin()); });
  }
  parameters.refresh_compute_copy();
}

}  // namespace

TrainState starting_state(const TrainingSetup& setup) {
  const TrainingInputs& inputs = setup.inputs;
  const Checkpoint* resumed = inputs.resumed_checkpoint();
  TrainState state = resumed != nullptr ? saved_state(setup, *resumed) : TrainState();
  state.seed = setup.options.seed.value_or(state.seed);
  state.corpus_pairs = inputs.corpus.size();
  if (inputs.start != Start::kResume) {
    state.origin = inputs.origin;
    state.start_model = inputs.model.checkpoint ? inputs.model.checkpoint->fingerprint : "";
  }
  state.evaluation_due = !setup.validation.empty() && (state.evaluation_due || inputs.start == Start::kFineTune);
  if (inputs.start == Start::kContinue) state.stop_steps.clear();
  follow_scoring(setup, state);
  return state;
}

void load_starting_tensors(const TrainingSetup& setup, const TrainState& state, TrainableModel& trainable) {
  const TrainingInputs& inputs = setup.inputs;
  const bool counts = setup.config.initialization == Initialization::kCounts;
  Parameters& parameters = trainable.model().parameters();
  const Checkpoint* resumed = inputs.resumed_checkpoint();
  if (resumed != nullptr) {
    log::info("Resuming:    '{}', step {}, epoch {:.2f}", resumed->name(), state.step, state.epochs());
    load_weights(*resumed, parameters);
  } else if (const auto& checkpoint = inputs.model.checkpoint) {
    log::info("Starting:    from the weights of '{}', with a fresh optimizer and schedule", checkpoint->name());
    if (counts) log::info("Note: model.initialization is for a new model, so these weights stay as they are.");
    parameters.initialize(state.seed, [](const Parameter& parameter) { return !parameter.adapted_blocks.empty(); });
    load_weights_to_translate({&*checkpoint, 1}, parameters);
  } else {
    parameters.initialize(state.seed);
    fill_position_tables(trainable.model().spec(), parameters);
    if (counts) start_from_counts(trainable.model(), inputs.corpus, state.seed, setup.device.threads());
  }
  if (const MovingAverage* average = trainable.average()) average->restart();
  if (resumed != nullptr) load_optimizer(*resumed, state, trainable);
  if (inputs.model.checkpoint) inputs.model.checkpoint->release();
}

}  // namespace nmt
