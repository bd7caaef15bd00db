#include "config/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "config/layers.h"
#include "config/readers.h"

namespace nmt {
namespace {

void read_inference_batch(Section& section, BatchLimit& batch) {
  if (section.has("batch_size")) batch.unit = BatchUnit::kExamples;  // As in OpenNMT-tf.
  section.read_choice("batch_type", batch.unit, {"tokens", "examples"});
  if (batch.unit == BatchUnit::kExamples) batch.size = 32;
  section.read("batch_size", batch.size, {1, 1'000'000});
}

std::string read_metric(Section& section, const std::string& key, const std::vector<std::string>& scorers) {
  std::vector<std::string> metrics = {"loss", "perplexity"};
  metrics.insert(metrics.end(), scorers.begin(), scorers.end());
  const std::string given = ascii_lowercase(section.raw(key).Scalar());
  if (std::ranges::count(kScorerNames, given) > std::ranges::count(scorers, given))
    section.refuse(key, "listed in eval.scorers too");
  return metrics[section.choice(key, 0, metrics)];
}

EarlyStoppingConfig read_early_stopping(Section section, const std::vector<std::string>& scorers) {
  EarlyStoppingConfig config{.metric = read_metric(section, "metric", scorers)};
  section.read("min_improvement", config.min_improvement, kNonNegative);
  section.read("steps", config.steps, kPositive);
  section.read("min_step", config.min_step, kNonNegative);
  section.refuse_unknown_keys();
  return config;
}

EvalConfig read_eval_section(Section eval) {
  EvalConfig config;
  eval.read("steps", config.interval, kPositive);
  read_inference_batch(eval, config.batch);
  eval.read("scorers", config.scorers);
  for (std::string& scorer : config.scorers) {
    scorer = ascii_lowercase(scorer);
    if (scorer == "sacrebleu") scorer = "bleu";
    if (std::ranges::count(kScorerNames, scorer) == 0) {
      eval.refuse("scorers", fmt::format("taken from: {}", fmt::join(kScorerNames, ", ")));
    }
  }
  eval.read_choice("tokenize", config.scoring.tokenize, kBleuTokenizerNames);
  eval.read("lowercase", config.scoring.lowercase);
  eval.read("save_eval_predictions", config.save_eval_predictions);
  if (!eval.raw("early_stopping").IsNull()) {
    config.early_stopping = read_early_stopping(eval.section("early_stopping"), config.scorers);
  }
  if (!eval.raw("export_on_best").IsNull()) config.export_on_best = read_metric(eval, "export_on_best", config.scorers);
  eval.read_choice("export_format", config.export_format, kExportFormatNames);
  eval.read("max_exports_to_keep", config.max_exports_to_keep, kPositive);
  eval.refuse_unknown_keys();
  return config;
}

InferConfig read_infer_section(Section infer, int64_t beam_width) {
  InferConfig config;
  read_inference_batch(infer, config.batch);
  infer.read("n_best", config.n_best, kNonNegative);
  if (config.n_best == 0) config.n_best = beam_width;
  if (config.n_best > beam_width) infer.refuse("n_best", fmt::format("at most params.beam_width ({})", beam_width));
  infer.read("with_scores", config.with_scores);
  infer.read("features_prefix", config.prefixes.source);
  infer.read("labels_prefix", config.prefixes.target);
  infer.refuse_unknown_keys();
  return config;
}

ScoreConfig read_score_section(Section score) {
  ScoreConfig config;
  read_inference_batch(score, config.batch);
  score.read("with_token_level", config.with_token_level);
  score.refuse_unknown_keys();
  return config;
}

std::optional<uint64_t> settle_seed(Section& train, std::optional<uint64_t> from_flag) {
  std::optional<int64_t> from_key;
  train.read("seed", from_key, {-kUnbounded, kUnbounded});
  if (!from_key) return from_flag;
  log::warning("train.seed is {} --seed, which is its name here.", from_flag ? "overridden by" : "read as");
  train.forget("seed");
  return from_flag.value_or(*from_key);
}

}  // namespace

Config load_config(const ConfigSources& sources) {
  Section root(merge_layers(sources), "");
  Config config;
  std::vector<std::string> freeze_layers;
  root.read("model_dir", config.model_dir);
  config.model_type = sources.model_type;
  root.section("model");  // Holds its place in the configuration in force.
  config.model_section_yaml = to_yaml(root.raw("model"));
  config.data = read_data_section(root.section("data"));
  config.params = read_params_section(root.section("params"), freeze_layers);
  Section train = root.section("train");
  config.seed = settle_seed(train, sources.seed);
  config.params.decoding.sampling_seed = config.seed.value_or(0);
  config.train = read_train_section(train, freeze_layers);
  if (config.train.single_pass && !std::exchange(config.data.train_files_weights, {}).empty())
    log::warning("data.train_files_weights has no effect, since train.single_pass uses each pair once.");
  config.eval = read_eval_section(root.section("eval"));
  config.infer = read_infer_section(root.section("infer"), config.params.decoding.beam_width);
  config.score = read_score_section(root.section("score"));
  root.refuse_unknown_keys();
  config.other_sections_yaml = to_yaml(root.in_force());
  return config;
}

std::string config_to_yaml(const Config& config, const ModelConfig& model) {
  YAML::Node root = YAML::Load(config.other_sections_yaml);
  root["model"] = YAML::Load(model_to_yaml(model));
  return to_yaml(root);
}

}  // namespace nmt
