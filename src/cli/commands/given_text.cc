#include "cli/commands/given_text.h"

#include "base/error.h"
#include "base/log.h"
#include "cli/commands/trained_model.h"

namespace nmt {
namespace {

// The configuration that init writes has no --latest, so it names that checkpoint itself.
Path starting_path(const RunOptions& options) {
  const Path& path = options.checkpoint_path;
  if (!options.wants_latest || checkpoint_steps(path).empty()) return path;
  return open_checkpoint(path, CheckpointUse::kDescribe).folder;
}

Config config_to_try(const RunOptions& options) {
  ConfigSources sources{.assignments = {"params={beam_width: 4, length_penalty: 1, maximum_decoding_length: 100}",
                                        "train.precision=auto"}};
  if (std::cmp_greater(file_size(options.checkpoint_path / kWeightsFile),
                       Device(options.device).memory().default_limit() / 2))
    sources.assignments.emplace_back("train.frozen_weights=int8");
  return load_config_of_model(sources, options);
}

RunOptions with_checkpoint(RunOptions options, const Path& model) {
  options.checkpoint_path = model;
  return options;
}

// Loaded without a word, before any project exists.
struct ModelAsItIs {
  explicit ModelAsItIs(const RunOptions& options) : config(config_to_try(options)), trained(config, options) {}

  log::Silence silence;
  Config config;
  TrainedModel trained;
};

std::vector<double> score_with(const RunOptions& options, const Path& model, const Prefixes& prefixes,
                               const std::vector<TextPair>& pairs) {
  log::info("Scoring the pairs with the model as it is");
  const auto [silence, config, trained] = ModelAsItIs(with_checkpoint(options, model));
  std::vector<Example> examples;
  examples.reserve(pairs.size());
  for (const TextPair& pair : pairs) examples.push_back({std::ssize(examples) + 1, pair.source, pair.target});
  std::vector<double> losses;
  for (const ScoredPair& pair : trained.model.score(examples, options_to_translate(config, trained.usage(), &prefixes),
                                                    {config.score.batch, log_split}))
    losses.push_back(pair.loss);
  return losses;
}

}  // namespace

std::vector<Option> with_text_options(const Option& output_dir, const std::vector<Option>& own) {
  std::vector<Option> options = {
      output_dir,
      option::text("source_language", "CODE", "Such as en (default: from the file's name, or a TMX file's header)"),
      option::text("target_language", "CODE", "Such as de; or de,fr to read a memory or a table for each"),
      option::text("source_column", "TITLE", "For a table whose titles leave it unclear; or a number"),
      option::text("target_column", "TITLE", "Likewise")};
  options.insert(options.end(), own.begin(), own.end());
  options.push_back(
      option::list("data", "FILE...",
                   "For each corpus, its source and its target, or one .tmx, .xlf, .csv, .tsv or .jsonl file; the "
                   "option's name may be left out"));
  return options;
}

void check_text_options(const Arguments& given) {
  for (const char* name :
       {"config", "set", "model", "model_type", "auto_config", "model_dir", "run_dir", "data_dir", "seed"}) {
    if (given.has(name))
      throw UserError("{} needs no configuration, and reads none. Give --{} to train instead.", given.run_type, name);
  }
  if (given.has("source_column") != given.has("target_column"))
    throw UserError("--source_column and --target_column go together. Give both, or neither.");
}

TextRequest text_request(const char* command, const Arguments& given) {
  return {command,
          given.paths("data"),
          {given.path("source_language"), given.path("target_language"), true, given.path("source_column"),
           given.path("target_column")},
          given.path("output_dir"),
          starting_path(given.run),
          std::bind_front(score_with, given.run),
          Device({"cpu", given.run.device.threads}).threads(),
          given.paths("validation"),
          given.paths("test")};
}

std::vector<std::string> translate_with(const RunOptions& options, const Path& model, const Prefixes& prefixes,
                                        const std::vector<std::string>& lines) {
  log::info("Translating {} sentences with the model as it is", lines.size());
  const auto [silence, config, trained] = ModelAsItIs(with_checkpoint(options, model));
  std::vector<Example> examples;
  examples.reserve(lines.size());
  for (const std::string& line : lines) examples.push_back({std::ssize(examples) + 1, line});
  std::vector<std::string> translations;
  for (const TranslatedLine& line : trained.model.translate(
           examples, options_to_translate(config, trained.usage(), &prefixes), {config.infer.batch, log_split}))
    translations.push_back(line.best.front().text);
  return translations;
}

}  // namespace nmt
