#include "base/log.h"
#include "checkpoint/other_trainers.h"
#include "cli/commands/commands.h"
#include "cli/commands/trained_model.h"
#include "eval/deciding_metric.h"
#include "eval/evaluator.h"
#include "run/averages.h"

namespace nmt {
namespace {

std::string table_of_scores(const EvalConfig& eval, const std::vector<std::string>& labels,
                            const std::vector<EvalRecord>& records) {
  std::vector<std::string> metrics = {"loss", "perplexity"};
  metrics.insert(metrics.end(), eval.scorers.begin(), eval.scorers.end());
  const size_t width = std::max<size_t>(10, std::ranges::max(labels, {}, &std::string::size).size());
  std::string table = fmt::format("{:<{}}", "checkpoint", width);
  const auto title = [&](const std::string& metric) {
    return "  " + fmt::format("{:>10}", eval.main_scoring.tokenize == BleuTokenizer::k13a
                                            ? metric
                                            : metric_title(metric, eval.main_scoring));
  };
  for (const std::string& metric : metrics) table += title(metric);
  const EvalRecord* best = best_evaluation(records, deciding_metric(eval));
  for (size_t row = 0; row < records.size(); ++row) {
    table += fmt::format("\n{:<{}}", labels[row], width);
    for (const std::string& metric : metrics) {
      const auto& scores = records[row].metrics;
      table += fmt::format(
          "{:>{}}", scores.contains(metric) ? fmt::format("{:.{}f}", scores.at(metric), metric == "loss" ? 4 : 2) : "-",
          title(metric).size());
    }
    if (&records[row] == best) table += "  <- best " + deciding_metric(eval);
  }
  return table;
}

// Another model's predictions mustn't pass for those of this run's step.
Evaluation evaluate_checkpoint(const Evaluator& evaluator, const Checkpoint& checkpoint, const Path& model_dir,
                               bool is_ensemble = false) {
  Evaluation evaluation = evaluator.evaluate(checkpoint.step, log_split);
  const Path own = checkpoint_folder(model_dir, checkpoint.step);
  const bool is_own = checkpoint.folder == own || is_same_file(checkpoint.folder, own);
  evaluator.save_predictions(model_dir,
                             fmt::format("{}{}", checkpoint.step,
                                         is_ensemble ? "-ensemble"
                                         : is_own    ? ""
                                                     : "-" + checkpoint.fingerprint),
                             evaluation);
  return evaluation;
}

// A table of every checkpoint, and of their average, on the main set.
std::string run_eval_of_all(const Config& config, const RunOptions& options) {
  std::vector<ValidationSet> sets = load_validation_sets(config.data);
  if (!config.data.judges_by_mean) sets.resize(1);
  RunOptions of_latest = options;  // Its weights are only the first to be replaced.
  of_latest.wants_latest = true;
  const TrainedModel trained(config, of_latest);
  std::deque<Evaluator> evaluators;
  for (const ValidationSet& set : sets) evaluators.emplace_back(config, trained.model, set);
  evaluators.front().follow_client(sets);
  const auto on_all_sets = [&](const auto& evaluate) {
    std::vector<EvalRecord> own;
    std::ranges::transform(evaluators, std::back_inserter(own),
                           [&](const Evaluator& each) { return evaluate(each).record; });
    return mean_of(own);
  };
  const std::vector<Checkpoint> checkpoints = newest_checkpoints(trained_model_path(config, options), INT64_MAX);
  const std::vector<Checkpoint> averaged = checkpoints_to_average(trained_model_path(config, options), INT64_MAX);
  std::vector<std::string> labels;
  std::vector<EvalRecord> records;
  for (const Checkpoint& checkpoint : checkpoints) {
    trained.model.replace_weights({&checkpoint, 1});
    labels.push_back(fmt::format("ckpt-{}", checkpoint.step));
    records.push_back(
        on_all_sets([&](const Evaluator& each) { return evaluate_checkpoint(each, checkpoint, config.model_dir); }));
  }
  if (averaged.size() > 1) {
    trained.model.replace_weights(averaged);
    labels.push_back(fmt::format("average of {}", averaged.size()));
    records.push_back(on_all_sets([&](const Evaluator& each) { return each.score(averaged.back().step, log_split); }));
  }
  EvalConfig eval = config.eval;
  fit_metrics_to_main_set(eval, sets.front(), trained.model.description().pipeline);
  return table_of_scores(eval, labels, records);
}

}  // namespace

std::string run_eval(const Config& config, const RunOptions& options) {
  const std::vector<ValidationSet> sets = load_validation_sets(config.data);
  const TrainedModel trained(config, options);
  std::string lines;
  for (const ValidationSet& set : sets) {
    Evaluator evaluator(config, trained.model, set);
    if (&set == sets.data()) evaluator.follow_client(sets);
    lines +=
        (lines.empty() ? "" : "\n") +
        evaluate_checkpoint(evaluator, trained.checkpoint, config.model_dir, !options.ensemble.empty()).event.to_json();
  }
  return lines;
}

Command eval_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const Path features = given.path("features_file");
    const std::vector<Path> labels = given.paths("labels_file");
    if (features.empty() ? !labels.empty() : labels.empty() && !pair_files(features, features).is_one_file())
      throw UserError(
          "eval needs both --features_file and --labels_file, or neither; a .tsv, .csv, .jsonl, .tmx or .xlf file is "
          "both.");
    if (given.has("all_checkpoints") && given.has("ensemble"))
      throw UserError(
          "--all_checkpoints compares the checkpoints of one run, so it takes no ensemble. Give one folder.");
    return [=] {
      Config config = load_config_to_translate(given);
      if (!find_opennmt_tf_checkpoint(config.model_dir).empty() &&
          std::exchange(config.eval.save_eval_predictions, false))
        log::info(
            "Note: the predictions are not saved, since model_dir is OpenNMT-tf's. infer writes them where you like.");
      if (given.has("glossary") && !config.eval.has_scorer("terms"))
        config.eval.scorers.insert(config.eval.scorers.end() - (config.eval.external_scorer ? 1 : 0), "terms");
      if (!features.empty()) {
        ValidationFiles set = config.data.validation_files(features.filename(), features, labels);
        set.is_configured = false;
        config.data.eval_sets = {set};
        tell_languages_of(set.files, given.run, config);
      }
      return print((given.has("all_checkpoints") ? run_eval_of_all(config, given.run) : run_eval(config, given.run)) +
                   "\n");
    };
  };
  return {"eval",
          "Score a checkpoint on a pair of files",
          "--config my.yml eval --features_file test.en --labels_file test.de",
          {option::text("features_file", "FILE", "Source sentences (default: data.eval_features_file)"),
           option::list("labels_file", "FILE...", "Their references (default: data.eval_labels_file)"),
           option::flag("all_checkpoints", "Print a table of every checkpoint and their average"), option::glossary(),
           option::translation_memory(), option::ensemble()},
          prepare};
}

}  // namespace nmt
