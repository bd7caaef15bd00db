#include "report/run_comparison.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "base/yaml.h"
#include "checkpoint/other_trainers.h"
#include "config/config.h"
#include "run/model_dir.h"
#include "run/train_state.h"

namespace nmt {
namespace {

constexpr const char* kSeedKey = "train.seed";
constexpr const char* kUnset = "-";

void add_settings(const YAML::Node& node, const std::string& key, std::map<std::string, std::string>& settings) {
  if (node.IsMap()) {
    for (const auto& entry : node)
      add_settings(entry.second, (key.empty() ? "" : key + ".") + entry.first.Scalar(), settings);
  } else if (!node.IsNull()) {
    YAML::Emitter line;
    line << YAML::Flow << node;
    settings[key] = node.IsScalar() ? node.Scalar() : utf8::replace_all(line.c_str(), "\n", " ");
  }
}

std::map<std::string, std::string> settings_of(const Path& model_dir) {
  const Path file = config_in_force_of(model_dir);
  std::map<std::string, std::string> settings;
  if (exists(file)) add_settings(parse_yaml(read_file(file, 16 * kMaxSettingsBytes), file.string()), "", settings);
  if (!exists(file)) log::warning("'{}' has no config.yml, so its settings are unknown.", model_dir.string());
  settings.erase("model_dir");
  settings.erase("paths_from");
  return settings;
}

// That of its last event, unless the run has gone on since.
std::string end_of(const Path& model_dir) {
  std::istringstream lines(exists(model_dir / kMetricsFile) ? read_file(model_dir / kMetricsFile) : "");
  std::string last;
  for (std::string line; std::getline(lines, line);) last = line;
  Json event = parse_json(last);
  return event.is_object() && event["event"] == "end" && event["reason"].is_string() ? event["reason"] : "";
}

std::map<std::string, std::string> without_seed(std::map<std::string, std::string> settings) {
  settings.erase(kSeedKey);
  return settings;
}

std::string setting_of(const RunSummary& run, const std::string& key) {
  return run.settings.contains(key) ? run.settings.at(key) : kUnset;
}

SeedMean mean_over(const std::vector<RunSummary>& runs, const std::vector<size_t>& members) {
  SeedMean mean{members};
  const auto count = static_cast<double>(members.size());
  for (const auto& score : runs[members.front()].scores) {
    const std::string& metric = score.first;
    if (!std::ranges::all_of(members, [&](size_t i) { return runs[i].scores.contains(metric); })) continue;
    double squares = 0;
    for (const size_t i : members) mean.means[metric] += runs[i].scores.at(metric) / count;
    for (const size_t i : members) squares += std::pow(runs[i].scores.at(metric) - mean.means[metric], 2);
    mean.deviations[metric] = std::sqrt(squares / (count - 1));
  }
  return mean;
}

std::string score_text(const std::map<std::string, double>& scores, const std::string& metric) {
  return scores.contains(metric) ? fmt::format("{:.{}f}", scores.at(metric), metric == "loss" ? 4 : 2) : kUnset;
}

std::string aligned(std::vector<std::vector<std::string>> rows) {
  std::vector<size_t> widths(rows.front().size());
  for (auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], utf8::decode(row[i] = log::escape_controls(row[i])).size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - utf8::decode(row[i]).size(), ' ');
    text += std::string(utf8::trim(line)) + "\n";
  }
  return text;
}

}  // namespace

RunSummary summarize_run(const Path& model_dir) {
  if (!find_opennmt_tf_checkpoint(model_dir).empty())
    throw UserError("'{}' is a run of OpenNMT-tf's, and compare reads those of nmt-train. Score it with eval.",
                    model_dir.string());
  const std::optional<Checkpoint> latest = latest_checkpoint(model_dir, CheckpointUse::kDescribe);
  if (!latest || !latest->can_resume)
    throw UserError("'{}' holds no training run. Name each run's model_dir, which holds its ckpt-STEP folders.",
                    model_dir.string());
  const TrainState state = state_from_json_text(latest->training_state, latest->folder);
  RunSummary run{.name = model_dir.string(),
                 .deciding_metric = state.deciding_metric.empty() ? "loss" : state.deciding_metric,
                 .best_step = state.step,
                 .step = state.step,
                 .seconds = state.seconds,
                 .end = end_of(model_dir),
                 .validation_set = state.validation_set,
                 .settings = settings_of(model_dir)};
  run.settings[kSeedKey] = std::to_string(static_cast<int64_t>(state.seed));
  run.settings["pairs"] = std::to_string(state.corpus_pairs);
  if (const std::string& start = state.start_model.empty() ? state.origin : state.start_model; !start.empty())
    run.settings["checkpoint_path"] = "#" + start.substr(0, 8);
  if (const EvalRecord* best = best_evaluation(state.evaluations, run.deciding_metric)) {
    run.scores = best->metrics;
    run.best_step = best->step;
  }
  return run;
}

Comparison::Comparison(std::vector<RunSummary> all) : runs(std::move(all)) {
  std::set<std::string> differing;
  std::set<size_t> grouped;
  for (const RunSummary& run : runs) {
    std::vector<size_t> members;
    std::set<std::string> seeds;
    for (size_t other = 0; other < runs.size(); ++other) {
      for (const auto& [key, value] : run.settings) {
        if (setting_of(runs[other], key) != value) differing.insert(key);
      }
      const bool is_alike = without_seed(runs[other].settings) == without_seed(run.settings) &&
                            runs[other].validation_set == run.validation_set && !runs[other].scores.empty();
      if (is_alike && seeds.insert(setting_of(runs[other], kSeedKey)).second && grouped.insert(other).second)
        members.push_back(other);
    }
    if (members.size() > 1) means.push_back(mean_over(runs, members));
  }
  keys.assign(differing.begin(), differing.end());
}

std::string Comparison::table() const {
  std::set<std::string> metrics;
  for (const RunSummary& run : runs) {
    for (const auto& score : run.scores) metrics.insert(score.first);
  }
  std::vector<std::vector<std::string>> rows = {{"run"}};
  rows[0].insert(rows[0].end(), metrics.begin(), metrics.end());
  rows[0].insert(rows[0].end(), {"best step", "steps", "time"});
  rows[0].insert(rows[0].end(), keys.begin(), keys.end());
  for (const RunSummary& run : runs) {
    std::vector<std::string>& row = rows.emplace_back(1, run.name);
    for (const std::string& metric : metrics) row.push_back(score_text(run.scores, metric));
    row.insert(row.end(), {run.scores.empty() ? kUnset : std::to_string(run.best_step), std::to_string(run.step),
                           format_seconds(run.seconds)});
    for (const std::string& key : keys) row.push_back(setting_of(run, key));
  }
  for (const SeedMean& mean : means) {
    std::vector<std::string>& row = rows.emplace_back(1, fmt::format("mean of {} seeds", mean.runs.size()));
    for (const std::string& metric : metrics)
      row.push_back(mean.means.contains(metric)
                        ? score_text(mean.means, metric) + " ± " + score_text(mean.deviations, metric)
                        : kUnset);
    row.insert(row.end(), 3, "");
    for (const std::string& key : keys) row.push_back(key == kSeedKey ? "" : setting_of(runs[mean.runs.front()], key));
  }
  return aligned(rows);
}

Json Comparison::to_json() const {
  Json all = {{"keys", keys}, {"runs", Json::array()}, {"means", Json::array()}};
  for (const RunSummary& run : runs) {
    Json settings = Json::object();
    for (const std::string& key : keys)
      settings[key] = run.settings.contains(key) ? Json(run.settings.at(key)) : Json();
    all["runs"].push_back({{"run", run.name},
                           {"metric", run.deciding_metric},
                           {"scores", run.scores},
                           {"best_step", run.scores.empty() ? Json() : Json(run.best_step)},
                           {"step", run.step},
                           {"seconds", run.seconds},
                           {"end", run.end.empty() ? Json() : Json(run.end)},
                           {"settings", settings}});
  }
  for (const SeedMean& mean : means) {
    Json names = Json::array();
    for (const size_t i : mean.runs) names.push_back(runs[i].name);
    all["means"].push_back({{"runs", names}, {"scores", mean.means}, {"deviations", mean.deviations}});
  }
  return all;
}

}  // namespace nmt
