#include "commands/commands.h"
#include "commands/trained_model.h"
#include "formats/saved_model.h"
#include "train/checkpointing.h"
#include "train/early_stopping.h"
#include "train/evaluator.h"

namespace nmt {
namespace {

std::string table_of_scores(const EvalConfig& eval, const std::vector<std::string>& labels,
                            const std::vector<EvalRecord>& records) {
  std::vector<std::string> metrics = {"loss", "perplexity"};
  metrics.insert(metrics.end(), eval.scorers.begin(), eval.scorers.end());
  const size_t width = std::max<size_t>(10, std::ranges::max(labels, {}, &std::string::size).size());
  std::string table = fmt::format("{:<{}}", "checkpoint", width);
  for (const std::string& metric : metrics) table += fmt::format("{:>12}", metric);
  const EvalRecord* best = best_evaluation(records, deciding_metric(eval));
  for (size_t row = 0; row < records.size(); ++row) {
    table += fmt::format("\n{:<{}}", labels[row], width);
    for (const std::string& metric : metrics)
      table += fmt::format("{:>12.{}f}", records[row].metrics.at(metric), metric == "loss" ? 4 : 2);
    if (&records[row] == best) table += "  <- best " + deciding_metric(eval);
  }
  return table;
}

}  // namespace

std::string run_eval(const Config& config, const RunOptions& options) {
  const std::vector<ValidationSet> sets = load_validation_sets(config.data);
  const TrainedModel trained(config, options);
  std::string lines;
  for (const ValidationSet& set : sets) {
    const Evaluator evaluator(config, trained.model, trained.description.codec, set);
    lines += (lines.empty() ? "" : "\n") + evaluator.evaluate(trained.checkpoint.step, log_split).event.to_json();
  }
  return lines;
}

std::string run_eval_of_all(const Config& config, const RunOptions& options) {
  const ValidationSet set = load_validation_sets(config.data).front();
  const TrainedModel trained(config, options);
  const Evaluator evaluator(config, trained.model, trained.description.codec, set);
  const std::vector<Checkpoint> checkpoints = newest_checkpoints(trained_model_path(config, options), INT64_MAX);
  std::vector<std::string> labels;
  std::vector<EvalRecord> records;
  for (const Checkpoint& checkpoint : checkpoints) {
    load_weights_to_translate({&checkpoint, 1}, trained.model.parameters());
    labels.push_back(fmt::format("ckpt-{}", checkpoint.step));
    records.push_back(evaluator.evaluate(checkpoint.step, log_split).record);
  }
  if (const auto averaged = worth_averaging(checkpoints); averaged.size() > 1) {
    load_weights_to_translate(averaged, trained.model.parameters());
    labels.push_back(fmt::format("average of {}", averaged.size()));
    records.push_back(evaluator.score(averaged.back().step, log_split).record);
  }
  return table_of_scores(config.eval, labels, records);
}

}  // namespace nmt
