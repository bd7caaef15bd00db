#include "report/outcome.h"

#include <cmath>

#include "base/shell_quote.h"
#include "base/units.h"
#include "checkpoint/store.h"
#include "eval/deciding_metric.h"
#include "report/timeline.h"
#include "scoring/metrics.h"

namespace nmt {
namespace {

// The --set words that give a run as much room again. None if it has some left.
std::vector<std::string> settings_to_go_on(const Config& config, const TrainState& state) {
  const TrainConfig& train = config.train;
  std::vector<std::string> settings;
  if (reached_limit(position_of(state), train)) {
    if (train.max_step) settings.push_back(fmt::format("train.max_step={}", 2 * std::max(*train.max_step, state.step)));
    if (train.single_pass) settings.emplace_back("train.single_pass=false");
    if (train.max_epochs || train.single_pass)
      settings.push_back(
          fmt::format("train.max_epochs={:g}", 2 * std::max(train.max_epochs.value_or(1), state.epochs())));
    if (train.max_seconds)
      settings.push_back(
          fmt::format("train.max_time={:.0f}m", std::ceil(std::max(*train.max_seconds, state.seconds) / 30)));
  }
  if (const auto& early = config.eval.early_stopping; early && should_stop_early(state.evaluations, *early))
    settings.push_back(fmt::format("eval.early_stopping.steps={}", early->steps + std::ssize(state.evaluations)));
  return settings;
}

// A setting takes the place of the command's last for that key, unless a later one may hold the key too.
std::vector<std::string> with_settings(std::vector<std::string> command, const std::vector<std::string>& settings) {
  std::vector<std::string> added;
  for (const std::string& setting : settings) {
    const std::string key = setting.substr(0, setting.find('=') + 1);
    const auto last = std::find_if(command.rbegin(), command.rend(), [&](const std::string& word) {
      return word.starts_with(key) || word.find("={") != std::string::npos;
    });
    (last != command.rend() && last->starts_with(key) ? *last : added.emplace_back()) = setting;
  }
  if (!added.empty()) command.emplace_back("--set");
  command.insert(command.end(), added.begin(), added.end());
  return command;
}

const char* trend_of(const EvalRecord& best, const std::string& metric, const TrainState& state, bool has_stopped) {
  if (&best != &state.evaluations.back()) return "Later evaluations did not improve on it.";
  if (&best != best_evaluation(state.evaluations, metric)) return "An earlier one was as good.";
  if (state.evaluations.size() == 1) return "One evaluation can't tell whether it is still improving.";
  return has_stopped ? "It was still improving, so more training may help." : "It is still improving.";
}

// A model_dir gives its best checkpoint once the latest is scored, with all but the client's files and the memory's
// settings.
std::string command_to_use(const Config& config, const RunOptions& options, const Path& config_in_force,
                           const TrainState& state, int64_t best_step) {
  const bool needs_config = !config.infer.files_in_use().empty() || config.params.optimizer.storage != StorageConfig();
  const bool needs_checkpoint = best_step != state.step && !state.is_scored();
  std::vector<std::string> words = {options.invocation.front()};
  if (needs_config) words.insert(words.end(), {"--config", config_in_force});
  if (needs_checkpoint)
    words.insert(words.end(), {"--checkpoint_path", checkpoint_folder(config.model_dir, best_step)});
  if (words.size() == 1) words.insert(words.end(), {"--model_dir", config.model_dir});
  return shell_command(words);
}

}  // namespace

Outcome outcome_of(const Config& config, const RunOptions& options, const Path& config_in_force,
                   const TrainState& state, const std::optional<std::string>& reason) {
  const Path model_dir = config_in_force.parent_path();
  Outcome outcome{.best_step = state.step};
  const std::string time = format_seconds(state.seconds);
  outcome.position = reason ? fmt::format("Stopped at step {} after {}: {}. Saved '{}'.", state.step, time, *reason,
                                          checkpoint_folder(model_dir, state.step).string())
                            : fmt::format(
                                  "Training has reached step {}, in epoch {:.2f}, after {}. This page is "
                                  "written again after each evaluation.",
                                  state.step, state.epochs(), time);
  const std::string metric = deciding_metric(config.eval);
  const EvalRecord* best = chosen_evaluation(state.evaluations, metric);
  // The model that the run started from is no rival of one that has yet to be scored.
  if (best != nullptr && (best->step > 0 || state.is_scored()) && exists(checkpoint_folder(model_dir, best->step))) {
    outcome.best_step = best->step;
    outcome.verdict =
        fmt::format("The best checkpoint is '{}', with {} {:.2f}{}. {}",
                    checkpoint_folder(model_dir, best->step).string(), metric_title(metric, config.eval.main_scoring),
                    best->metrics.at(metric), config.data.judges_by_mean ? " as the mean of the sets" : "",
                    trend_of(*best, metric, state, reason.has_value()));
  }
  if (options.invocation.empty()) return outcome;
  const std::string use = command_to_use(config, options, config_in_force, state, outcome.best_step);
  outcome.translate = use + " infer --features_file IN.txt --predictions_file OUT.txt";
  outcome.export_model = use + " export --output_dir exported --format ctranslate2_int8";
  if (reason) outcome.go_on = shell_command(with_settings(options.invocation, settings_to_go_on(config, state)));
  return outcome;
}

Event end_event(const Outcome& outcome, const TrainState& state, const std::string& reason) {
  return {"end",
          {{"step", state.step},
           {"reason", reason},
           {"seconds", state.seconds},
           {"best_step", outcome.best_step},
           {"best_checkpoint", checkpoint_folder("", outcome.best_step).string()}}};
}

}  // namespace nmt
