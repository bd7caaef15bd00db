#include "config/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <regex>
#include <utility>

#include "base/log.h"
#include "config/merge.h"
#include "config/paths.h"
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

ExternalScorerConfig read_external_scorer(Section section) {
  static const std::regex kName("(?!(event|step|set|loss|perplexity|.*_signature)$)[a-z][a-z0-9_]*");
  ExternalScorerConfig config{"external"};
  section.read("name", config.name);
  config.name = ascii_lowercase(config.name);
  if (config.name.size() > 40 || !std::regex_match(config.name, kName) ||
      std::ranges::count(kScorerNames, config.name) > 0)
    section.refuse("name", "a word of its own, such as comet");
  if (!section.raw("command").IsSequence() || section.raw("command").size() == 0)
    section.refuse("command", "a list of a program and its arguments, such as [python3, score.py]");
  section.read("command", config.command);
  section.read("higher_is_better", config.higher_is_better);
  config.timeout_seconds = section.seconds("timeout").value_or(config.timeout_seconds);
  section.refuse_unknown_keys();
  return config;
}

AlignmentFormat read_alignment_format(Section& section) {
  if (section.raw("with_alignments").IsNull()) return AlignmentFormat::kNone;
  return static_cast<AlignmentFormat>(section.choice("with_alignments", 0, {"false", "hard", "soft"}));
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
  if (!eval.has("scorers")) eval.show_in_force("scorers", "[bleu]");
  if (!eval.raw("external_scorer").IsNull())
    config.scorers.push_back(
        config.external_scorer.emplace(read_external_scorer(eval.section("external_scorer"))).name);
  config.names_tokenizer = eval.has("tokenize");
  config.names_case = eval.has("lowercase");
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

InferConfig read_infer_section(Section infer) {
  InferConfig config;
  config.batch_is_default = !infer.has("batch_size") && !infer.has("batch_type");
  read_inference_batch(infer, config.batch);
  infer.read("with_scores", config.with_scores);
  config.writes_jsonl = infer.choice("output_format", 0, {"text", "jsonl"}) == 1;
  config.alignments = read_alignment_format(infer);
  infer.read("glossary", config.glossary);
  infer.read("translation_memory", config.translation_memory);
  infer.refuse_unknown_keys();
  return config;
}

ScoreConfig read_score_section(Section score) {
  ScoreConfig config;
  read_inference_batch(score, config.batch);
  score.read("with_token_level", config.with_token_level);
  config.alignments = read_alignment_format(score);
  score.refuse_unknown_keys();
  return config;
}

std::optional<uint64_t> resolve_seed(Section& train, std::optional<uint64_t> from_flag) {
  const std::string text = train.raw("seed").Scalar();
  int64_t seed = 0;  // One of many digits would be rounded on its way through a double.
  if (const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), seed);
      fault != std::errc() || *end != 0)
    train.read("seed", seed, {-kUnbounded, kUnbounded});
  train.forget("seed");
  return from_flag || !train.has("seed") ? from_flag : seed;
}

// So that its faults are named with the others. Whether its numbers suit each other depends on the checkpoint.
void check_model_keys(const Section& model) {
  try {
    read_model_section(model, {});
  } catch (const KeyError&) {
    throw;
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch)
  }
}

void read_model_keys(Section& root, Config& config) {
  Section model = root.section("model");
  model.read_choice("initialization", config.initialization, {"random", "counts"});
  check_model_keys(model);
  YAML::Node shape = YAML::Clone(root.raw("model"));
  if (shape.IsMap()) shape.remove("initialization");
  config.model_section_yaml = to_yaml(shape);
}

Config read_sections(Section& root, const ConfigSources& sources) {
  Config config;
  std::vector<std::string> freeze_layers;
  root.read("model_dir", config.model_dir);
  read_model_keys(root, config);
  const auto section_with_options = [&](const char* name) {
    Section section = root.section(name);
    read_options(section, config.translate);
    return section;
  };
  config.data = read_data_section(section_with_options("data"));
  config.params = read_params_section(section_with_options("params"), freeze_layers, sources.trains);
  Section train = root.section("train");
  config.seed = resolve_seed(train, sources.seed);
  read_train_section(train, freeze_layers, config);
  if (config.train.single_pass && !std::exchange(config.data.train_files_weights, {}).empty())
    log::warning("data.train_files_weights has no effect, since train.single_pass uses each pair once.");
  if (config.train.single_pass && std::exchange(config.data.train_files_temperature, {}))
    log::warning("data.train_files_temperature has no effect, since train.single_pass uses each pair once.");
  config.eval = read_eval_section(root.section("eval"));
  config.infer = read_infer_section(section_with_options("infer"));
  config.score = read_score_section(root.section("score"));
  root.refuse_unknown_keys();
  check_options(config.translate);
  if (config.translate.value("maximum_decoding_length", 0) > kLongestSequence)
    log::info("Note: params.maximum_decoding_length is cut to {}, the limit for a translation.", kLongestSequence);
  config.other_sections_yaml = to_yaml(root.in_force());
  return config;
}

// In dotted form.
std::vector<std::string> every_key() {
  Section root(YAML::Load(R"(
model: {lora: {}}
data: {subwords: {}, augmentation: {}}
params: {optimizer: Muon, decay_type: NoamDecay, decay_params: {warmup_steps: 1}}
eval: {early_stopping: {}, external_scorer: {command: [score]}}
)"),
               "");
  read_sections(root, {});
  return root.all_keys();
}

// Reads again without each key that is refused, and adds the reasons to `faults`.
void find_key_faults(const YAML::Node& tree, const ConfigSources& sources, std::vector<std::string>& faults) {
  constexpr size_t kMostFaults = 40;
  // These would be refused only for the want of the first.
  const std::multimap<std::string, std::string> dependents = {{"decay_type", "decay_params"},
                                                              {"optimizer", "optimizer_params"},
                                                              {"scorers", "early_stopping"},
                                                              {"scorers", "export_on_best"},
                                                              {"train_features_file", "train_files_weights"}};
  const log::Silence silence;
  while (faults.size() < kMostFaults) {
    try {
      Section root(tree, "");
      read_sections(root, sources);
      return;
    } catch (const KeyError& error) {
      const auto* unknown = dynamic_cast<const UnknownKey*>(&error);
      const std::string fault = unknown != nullptr ? unknown->with_advice(every_key()) : error.what();
      if (std::ranges::count(faults, fault) > 0) return;  // It is in a file of its own.
      faults.push_back(fault);
      error.map().remove(error.key());
      for (auto [next, end] = dependents.equal_range(error.key()); next != end; ++next)
        error.map().remove(next->second);
    } catch (const UserError&) {
      return;
    }
  }
}

void add_named_files(const YAML::Node& node, std::vector<Path>& files) {
  for (const auto& entry : node) add_named_files(node.IsMap() ? entry.second : YAML::Node(entry), files);
  if (std::error_code missing; node.IsScalar() && exists(expand_home(node.Scalar()), missing))
    files.push_back(expand_home(node.Scalar()));
}

// No one but this program writes out the search's defaults.
bool is_config_in_force(std::string_view text) {
  return text.find("\n  batch_size_autotune_updates: ") != std::string_view::npos && !text.starts_with('#') &&
         text.find("\n#") == std::string_view::npos && text.find(" #") == std::string_view::npos;
}

// The names to try, where the user owns those before.
std::string name_of_config(int attempt) {
  if (attempt < 2) return attempt == 0 ? "config.yml" : "config-in-force.yml";
  return fmt::format("config-in-force-{}.yml", attempt);
}

}  // namespace

std::vector<std::string> InferConfig::files_in_use() const {
  std::vector<std::string> names;
  if (!glossary.empty()) names.emplace_back("glossary");
  if (!translation_memory.empty()) names.emplace_back("memory");
  return names;
}

Config load_config(const ConfigSources& sources) {
  MergedLayers merged = merge_layers(sources);
  const YAML::Node& tree = merged.tree;
  std::vector<std::string>& faults = merged.faults;
  try {
    Section root(tree, "");
    Config config = read_sections(root, sources);
    config.model_type = merged.model_type;
    config.is_movable = merged.is_movable;
    config.params.opennmt_sums_sentences = !merged.averages_loss_in_time;
    config.named_files = sources.files;
    if (!merged.model_file.empty()) config.named_files.push_back(merged.model_file);
    if (tree["data"]) add_named_files(tree["data"], config.named_files);
    if (tree["infer"]) add_named_files(tree["infer"], config.named_files);
    if (const auto& subwords = config.data.subwords)
      config.named_files.insert(config.named_files.end(), {subwords->source.model, subwords->target.model});
    for (const Tokenization* each : {&config.data.source_tokenization, &config.data.target_tokenization}) {
      if (each->opennmt)
        std::ranges::copy(std::views::values(each->opennmt->files), std::back_inserter(config.named_files));
    }
    if (faults.empty()) return config;
  } catch (const KeyError& error) {
    const size_t earlier = faults.size();
    find_key_faults(tree, sources, faults);
    if (faults.size() == earlier) faults.emplace_back(error.what());
  } catch (const UserError& error) {
    faults.emplace_back(error.what());
  }
  if (faults.size() == 1) throw UserError("{}", faults.front());
  throw UserError("the configuration has {} faults:\n- {}", faults.size(), fmt::join(faults, "\n- "));
}

std::string config_to_yaml(const Config& config, const ModelSpec& model, const TranslateOptions& options,
                           uint64_t seed) {
  YAML::Node root = YAML::Load(config.other_sections_yaml);
  TranslateOptions::for_each(options, [&]<typename T>(const T& option, const OptionRow& row) {
    if (std::is_same_v<T, std::string>) return;  // Prefixes and languages stand as they were given.
    const std::string name(row.name());
    YAML::Node section = root[std::string(row.key.substr(0, row.key.find('.')))];
    section.remove(name);  // So that the order is the table's.
    section[name] = config.translate.value(name, Json()) == "auto" ? "auto" : fmt::format("{}", option);
  });
  if (seed != kDefaultSeed) root["train"]["seed"] = static_cast<int64_t>(seed);
  root["model"] = YAML::Load(model_to_yaml(model));
  if (config.initialization == Initialization::kCounts) root["model"]["initialization"] = "counts";
  if (config.is_movable && !config.model_dir.empty()) make_paths_movable(root, config.model_dir);
  return to_yaml(root);
}

Path config_in_force_of(const Path& model_dir) {
  int last = 0;
  while (exists(model_dir / name_of_config(last + 1))) ++last;
  return model_dir / name_of_config(last);
}

std::string save_config_in_force(const Path& model_dir, const std::string& text, std::span<const Path> inputs) {
  const auto content = [](const Path& file) {
    return is_regular_file(file) && file_size(file) < 16 * kMaxSettingsBytes ? read_file(file) : "";
  };
  const auto may_replace = [&](const Path& file) {
    return !exists(file) || (!std::ranges::any_of(inputs, [&](const Path& input) {
      return is_same_file(input, file);
    }) && is_config_in_force(content(file)));
  };
  for (int attempt = 0;; ++attempt) {
    const std::string name = name_of_config(attempt);
    const bool is_there = content(model_dir / name) == text;
    if (!is_there && !may_replace(model_dir / name)) continue;
    if (!is_there) replace_file(model_dir / name, text);
    if (attempt > 0)
      log::info("Note: config.yml is left as it is. The settings in force are in '{}'.", (model_dir / name).string());
    if (attempt == 0 && may_replace(model_dir / "config-in-force.yml")) remove(model_dir / "config-in-force.yml");
    return name;
  }
}

}  // namespace nmt
