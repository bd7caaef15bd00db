#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "autotune/options.h"
#include "base/files.h"
#include "data/options.h"
#include "optim/options.h"
#include "runtime/options.h"
#include "scoring/options.h"
#include "spec/export_format.h"
#include "spec/model_spec.h"
#include "spec/translate_options.h"

// The configuration as typed, validated values: each component's own options, and those of the commands.
// docs/configuration.md describes each key.
namespace nmt {

enum class Initialization : uint8_t { kRandom, kCounts };

struct ParamsConfig {
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  double label_smoothing = 0;
  double consistency_weight = 0;
  int64_t sampled_softmax = 0;         // The tokens that an update draws. 0: it scores all.
  bool opennmt_sums_sentences = true;  // In OpenNMT-tf, this configuration's loss would be a mean over pairs.
};

struct WorkersConfig {
  double timeout_seconds = 300;
  bool shares_follow_speed = false;
  bool exchange_in_16_bits = false;
};

// The training loop's limits and intervals. The other keys of `train` go to the components that they are for.
struct TrainConfig {
  Path start_from;  // In place of --checkpoint_path, until the run has a checkpoint.
  std::optional<int64_t> max_step;
  std::optional<double> max_epochs;
  std::optional<double> max_seconds;
  bool single_pass = false;
  Period save_checkpoints{5000};
  Period save_summary{100};
  int64_t keep_checkpoint_max = 8;
  int64_t average_last_checkpoints = 0;
  WorkersConfig workers;
};

struct EarlyStoppingConfig {
  std::string metric = "loss";
  double min_improvement = 0;
  int64_t steps = 4;
  int64_t min_step = 0;
};

struct EvalConfig {
  Period interval{5000};
  BatchLimit batch{2048};
  std::vector<std::string> scorers{"bleu"};  // With the external one last.
  std::optional<ExternalScorerConfig> external_scorer;
  ScoringConfig scoring;
  bool names_tokenizer = false;  // With the next: otherwise a checkpoint may supply it.
  bool names_case = false;
  bool save_eval_predictions = false;
  std::optional<EarlyStoppingConfig> early_stopping;
  std::optional<std::string> export_on_best;  // A metric.
  ExportFormat export_format = ExportFormat::kCtranslate2;
  int64_t max_exports_to_keep = 5;
  // These two are of the main validation set, once that has been read.
  ScoringConfig main_scoring;
  std::vector<std::string> meaningless_scorers;

  bool has_scorer(std::string_view name) const { return std::ranges::count(scorers, name) > 0; }
};

struct InferConfig {
  BatchLimit batch{2048};
  bool batch_is_default = true;  // Then it may grow with a GPU's memory.
  bool with_scores = false;
  bool writes_jsonl = false;
  AlignmentFormat alignments = AlignmentFormat::kNone;
  Path glossary;
  std::vector<Path> translation_memory;
  // An option is for the job at hand, while a key is for the configuration's languages.
  bool is_glossary_an_option = false;
  bool is_memory_an_option = false;

  // "glossary" and "memory", as scores name them.
  std::vector<std::string> files_in_use() const;
};

struct ScoreConfig {
  BatchLimit batch{2048};
  bool with_token_level = false;
  AlignmentFormat alignments = AlignmentFormat::kNone;
};

// What the command line says about the configuration.
struct ConfigSources {
  std::vector<Path> files;
  std::vector<std::string> assignments;  // section.key=value
  std::optional<std::string> model_type;
  Path model_file;                                             // In its place: OpenNMT-tf's model.py.
  std::function<Path(const Path& model_dir)> find_model_file;  // Optional, for when both are absent.
  std::optional<Path> model_dir;
  std::optional<Path> run_dir;
  std::optional<Path> data_dir;
  std::optional<uint64_t> seed;
  bool auto_config = false;
  bool mixed_precision = false;
  bool trains = true;  // Otherwise it may have been written for --auto_config, and be used without.
  std::string text;    // YAML that lies under the files.
};

struct Config {
  Path model_dir;
  Initialization initialization = Initialization::kRandom;  // A key of `model` that no checkpoint needs.
  DataConfig data;
  ParamsConfig params;
  DeviceConfig device;
  BatchingConfig batching;
  TrainConfig train;
  EvalConfig eval;
  InferConfig infer;
  ScoreConfig score;
  OptionValues translate = Json::object();  // A model supplies the rest.
  std::optional<uint64_t> seed;             // --seed, or else train.seed.
  std::vector<Path> named_files;            // The configuration's own files, and all that it names.
  bool is_movable = false;  // Its paths started from its own folder, and so will those of the one in force.

  // The model is settled late, since a checkpoint supplies whatever these two leave out.
  std::optional<std::string> model_type;
  std::string model_section_yaml;
  std::string other_sections_yaml;  // With defaults filled in.

  ModelSpec model(const ModelSpec& fallback = {}) const {
    // A preset leaves alone the keys that OpenNMT-tf's models don't differ in, such as an imported model's epsilon.
    return model_from_yaml(model_section_yaml,
                           model_type ? model_from_yaml(model_to_yaml(model_preset(*model_type)), fallback) : fallback);
  }
};

// Merges --auto_config, the files and --set, in rising priority, and validates the result. One error names all
// the keys that are at fault.
Config load_config(const ConfigSources& sources);

// The configuration in force, as a file that --config accepts.
std::string config_to_yaml(const Config& config, const ModelSpec& model, const TranslateOptions& options,
                           uint64_t seed);

// Writes that to config.yml, or to config-in-force.yml where that name is taken by the user's file or by an input.
// Returns the name.
std::string save_config_in_force(const Path& model_dir, const std::string& text, std::span<const Path> inputs);
Path config_in_force_of(const Path& model_dir);

// That of `build_vocab`.
Tokenization read_tokenizer_config(const std::string& file_or_json);

// How the program runs, from the command line. None of it is stored with a model.
struct RunOptions {
  DeviceRequest device;
  std::optional<uint64_t> seed;
  Path checkpoint_path;
  std::vector<Path> ensemble;  // More checkpoints.
  bool wants_latest = false;   // Of a model directory, rather than its best checkpoint.
  bool continue_from_checkpoint = false;
  std::vector<std::string> invocation;  // The command as it was typed, for the ones that are suggested next.
};

}  // namespace nmt
