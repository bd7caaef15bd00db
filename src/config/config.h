#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "config/model_config.h"

// The configuration as typed, validated values. docs/configuration.md describes each key.
namespace nmt {

constexpr int64_t kMaxVocabularySize = 2'000'000;
constexpr uint64_t kDefaultSeed = 1234;
// Of a translation, and by default of either side of a training pair. Attention costs the square of a length.
constexpr int64_t kLongestSequence = 8192;
constexpr int64_t kMaxYamlBytes = int64_t{1} << 20U;

enum class BatchUnit : uint8_t { kTokens, kExamples };

inline const char* unit_name(BatchUnit unit) { return unit == BatchUnit::kTokens ? "tokens" : "examples"; }

struct BatchLimit {
  int64_t size = 0;
  BatchUnit unit = BatchUnit::kTokens;
};

// A stretch of training, in updates or in passes over the corpus.
struct Period {
  double amount = 0;
  bool in_epochs = false;
};

// Splitting a training sentence differently each time that it is used. These are SentencePiece's parameters.
struct SubwordSampling {
  double alpha = 0.1;
  int64_t nbest_size = -1;
};

struct SubwordSide {
  Path model;                                          // An existing one. If empty: learnt, or with vocabularies, none.
  std::map<std::string, std::string> trainer_options;  // In SentencePiece's own names.
  std::optional<SubwordSampling> sampling;
};

struct SubwordConfig {
  bool shared = true;  // Then the two sides below are equal.
  SubwordSide source;
  SubwordSide target;
};

// Marks put around each source sentence.
struct SequenceControls {
  bool start = false;
  bool end = false;
  bool operator==(const SequenceControls&) const = default;
};

// Tokens put before each sentence, such as a tag for back-translations or for the target language.
struct Prefixes {
  std::string source;
  std::string target;
};

// How to read a translation memory.
struct TmxOptions {
  std::string source_language;  // Empty: as the file suggests.
  std::string target_language;
  bool placeholders = false;  // For inline codes, which are otherwise stripped.

  std::string fingerprint() const { return source_language + (placeholders ? "|" : "/") + target_language; }
};

// Two files of equal length; or, without `target`, a TMX file, or one with a tab between the two sides of each line.
struct ParallelFiles {
  Path source;
  Path target;
  Prefixes prefixes;
  TmxOptions tmx;

  bool is_one_file() const { return target.empty(); }
  bool is_tmx() const;
  const Path& file_of_targets() const { return is_one_file() ? source : target; }
};

// A .tsv or .tmx file may be named for both sides.
ParallelFiles pair_files(const Path& source, const Path& target);

constexpr const char* kDefaultSetName = "validation";

struct ValidationFiles {
  ParallelFiles files;
  std::vector<Path> more_references;
  std::string name = kDefaultSetName;
  bool is_configured = true;  // Otherwise it is from the command line.
};

// Which training pairs are dropped, besides the unusable ones.
struct FilterConfig {
  bool duplicates = false;
  bool copies = false;
  bool validation_pairs = false;
  std::optional<double> max_length_ratio;
};

struct DataConfig {
  std::vector<ParallelFiles> train_files;
  std::vector<double> train_files_weights;  // Empty: every pair counts alike.
  std::vector<ValidationFiles> eval_sets;   // The first decides on stopping and export.
  FilterConfig filters;
  Path source_vocabulary;
  Path target_vocabulary;
  std::optional<SubwordConfig> subwords;
  std::optional<SequenceControls> source_sequence_controls;
  bool controls_name_no_side = false;         // They are from data.sequence_controls.
  std::vector<std::string> protected_tokens;  // Without those of the prefixes.
  TmxOptions tmx;                             // Its languages also name an Argos package.

  ValidationFiles validation_files(const std::string& name, const Path& source,
                                   const std::vector<Path>& references) const;
};

struct OptimizerConfig {
  bool muon = false;       // For the hidden matrices.
  double momentum = 0.95;  // Muon's.
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  double weight_decay = 0;  // Decoupled, and of matrices only.
  std::optional<double> global_clipnorm;
};

enum class DecayType : uint8_t { kConstant, kNoam, kInvSqrt, kRsqrt, kWarmupHoldDecay };

struct ScheduleConfig {
  std::optional<double> learning_rate;
  DecayType decay_type = DecayType::kConstant;
  Period warmup;
  std::optional<int64_t> model_dim;  // Noam; the model's width if absent.
  double initial_learning_rate = 0;  // InvSqrt.
  double decay_fraction = 0.5;       // WarmupHoldDecay: the share of the run over which the rate falls to zero.
  int64_t start_decay_steps = 0;
  int64_t decay_step_duration = 1;
  double minimum_learning_rate = 0;
};

struct DecodingConfig {
  int64_t beam_width = 1;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 250;
  int64_t sampling_topk = 1;  // 0: all tokens.
  double sampling_temperature = 1;
  uint64_t sampling_seed = kDefaultSeed;

  bool samples() const { return sampling_topk != 1; }
};

struct ParamsConfig {
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  DecodingConfig decoding;
  double label_smoothing = 0;
  bool replace_unknown_target = false;  // Only a model that never writes <unk> may have it.
};

enum class AutotuneMode : uint8_t { kLargest, kFastest };

struct AutotuneConfig {
  AutotuneMode mode = AutotuneMode::kLargest;
  int64_t min = 1;
  std::optional<int64_t> max;
  double precision = 0.02;
  int64_t updates = 1;
  double scale = 0.95;
  double timeout_seconds = 900;
  std::optional<int64_t> scale_lr;
};

enum class Recompute : uint8_t { kFalse, kTrue, kAuto };

enum class Precision : uint8_t { kFloat32, kFloat16, kBfloat16, kAuto };

struct Stage {
  Period start;
  std::vector<std::string> freeze_layers;
};

struct WorkersConfig {
  double timeout_seconds = 300;
  bool shares_follow_speed = false;
  bool exchange_in_16_bits = false;
};

struct TrainConfig {
  BatchLimit batch;                  // A size of 0 asks for the search.
  std::optional<BatchLimit> update;  // Absent: the searched size is the update size.
  AutotuneConfig autotune;
  std::optional<int64_t> memory_limit;
  Recompute recompute = Recompute::kAuto;
  Precision precision = Precision::kFloat32;
  bool tf32 = false;
  std::optional<double> moving_average_decay;
  std::vector<Stage> stages{Stage{}};  // In order; the first starts at 0.
  std::optional<int64_t> max_step;
  std::optional<double> max_epochs;
  std::optional<double> max_seconds;
  bool single_pass = false;
  std::optional<int64_t> maximum_features_length;
  std::optional<int64_t> maximum_labels_length;
  Period save_checkpoints{5000};
  Period save_summary{100};
  int64_t keep_checkpoint_max = 8;
  int64_t average_last_checkpoints = 0;
  WorkersConfig workers;
};

enum class BleuTokenizer : uint8_t { k13a, kIntl, kZh, kChar, kNone };

// In the order of the enumerators.
inline const std::vector<std::string> kBleuTokenizerNames = {"13a", "intl", "zh", "char", "none"};
inline const std::vector<std::string> kMetricNames = {"bleu", "chrf", "chrf++"};  // Those that need only references.
inline const std::vector<std::string> kScorerNames = {"bleu", "chrf", "chrf++", "tags"};

struct ScoringConfig {
  BleuTokenizer tokenize = BleuTokenizer::k13a;
  bool lowercase = false;
};

struct EarlyStoppingConfig {
  std::string metric = "loss";
  double min_improvement = 0;
  int64_t steps = 4;
  int64_t min_step = 0;
};

enum class ExportFormat : uint8_t { kCheckpoint, kCtranslate2, kFloat16, kInt8, kInt8Float16, kArgos };

inline const std::vector<std::string> kExportFormatNames = {
    "checkpoint", "ctranslate2", "ctranslate2_float16", "ctranslate2_int8", "ctranslate2_int8_float16", "argos"};

struct EvalConfig {
  Period interval{5000};
  BatchLimit batch{2048};
  std::vector<std::string> scorers{"bleu"};
  ScoringConfig scoring;
  bool save_eval_predictions = false;
  std::optional<EarlyStoppingConfig> early_stopping;
  std::optional<std::string> export_on_best;  // A metric.
  ExportFormat export_format = ExportFormat::kCtranslate2;
  int64_t max_exports_to_keep = 5;
  std::vector<std::string> meaningless_scorers;  // On the main validation set, once that has been read.
};

struct InferConfig {
  BatchLimit batch{2048};
  int64_t n_best = 1;
  bool with_scores = false;
  Prefixes prefixes;
};

struct ScoreConfig {
  BatchLimit batch{2048};
  bool with_token_level = false;
};

// What the command line says about the configuration.
struct ConfigSources {
  std::vector<Path> files;
  std::vector<std::string> assignments;  // section.key=value
  std::optional<std::string> model_type;
  std::optional<Path> model_dir;
  std::optional<Path> run_dir;
  std::optional<Path> data_dir;
  std::optional<uint64_t> seed;
  bool auto_config = false;
  bool mixed_precision = false;
  // YAML that lies under all the rest, given the model_dir that they name.
  std::function<std::string(const Path& model_dir)> defaults;
};

struct Config {
  Path model_dir;
  DataConfig data;
  ParamsConfig params;
  TrainConfig train;
  EvalConfig eval;
  InferConfig infer;
  ScoreConfig score;
  std::optional<uint64_t> seed;   // --seed, or else train.seed.
  std::vector<Path> named_files;  // The configuration's own files, and all that it names.

  // The model is settled late, since a checkpoint supplies whatever these two leave out.
  std::optional<std::string> model_type;
  std::string model_section_yaml;
  std::string other_sections_yaml;  // With defaults filled in.

  ModelConfig model(const ModelConfig& fallback = {}) const {
    return model_from_yaml(model_section_yaml, model_type ? model_preset(*model_type) : fallback);
  }
};

// Merges --auto_config, the files and --set, in rising priority, and validates the result. One error names all
// the keys that are at fault.
Config load_config(const ConfigSources& sources);

// The configuration in force, as a file that --config accepts.
std::string config_to_yaml(const Config& config, const ModelConfig& model);

// Whether a file is such a one, with no comment added.
bool is_config_in_force(std::string_view text);

// The SentencePiece model that an OpenNMT-tf tokenizer configuration (a file, or JSON) names. Empty for spaces.
Path subword_model_of(const std::string& tokenizer_config, const Path& example_file);

// How the program runs, from the command line. None of it is stored with a model.
struct RunOptions {
  std::string device = "auto";
  int threads = 0;  // 0: all cores.
  std::optional<uint64_t> seed;
  Path checkpoint_path;
  bool continue_from_checkpoint = false;
  std::vector<std::string> invocation;  // The command as it was typed, for the ones that are suggested next.
};

}  // namespace nmt
