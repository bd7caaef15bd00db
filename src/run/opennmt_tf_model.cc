#include "run/opennmt_tf_model.h"

#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "checkpoint/model_description.h"
#include "checkpoint/other_trainers.h"
#include "checkpoint/saved_model.h"
#include "config/model_file.h"
#include "convert/opennmt_tf/variables.h"
#include "io/line_reader.h"
#include "io/pair_reader.h"
#include "run/train_state.h"
#include "text/pipeline_files.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

constexpr double kKerasNormEpsilon = 1e-3;

// There, a token's row is the number of its line, and <unk> has one more.
tf::TokenRows rows_of(const Vocabulary& vocabulary, const Path& file) {
  std::unordered_map<std::string, int64_t> lines;
  for (std::string& line : read_text_lines(file, kMaxVocabularyBytes, LineReader::Content::kOther))
    lines.try_emplace(std::move(line), std::ssize(lines));
  tf::TokenRows tokens{.count = std::ssize(lines) + 1};
  lines[std::string(kUnknownToken)] = tokens.count - 1;
  for (const std::string& token : vocabulary.tokens()) tokens.rows.push_back(lines.at(token));
  return tokens;
}

TextPipeline described_pipeline(const Path& prefix, const Config& config) {
  if (config.data.source_vocabulary.empty())
    throw UserError(
        "'{}' is OpenNMT-tf's, so it holds no vocabularies. Give --config with the configuration that it was trained "
        "with, from the folder in which that was run.",
        prefix.string());
  return pipeline_of_opennmt_tf(config.data);
}

ModelSpec described_model(const Path& prefix, const Config& config) {
  if (!config.model_type && config.model_section_yaml.find("num_heads") == std::string::npos)
    throw UserError(
        "'{}' has no {} beside it, and its checkpoint doesn't say how many heads it has. Give the --model or "
        "--model_type that it was trained with.",
        prefix.string(), kModelDescriptionFile);
  return config.model({.norm_epsilon = kKerasNormEpsilon}).without_lora();
}

struct OpenNmtModel {
  OpenNmtModel(const Path& prefix, const Config& config)
      : pipeline(described_pipeline(prefix, config)),
        variables(prefix, described_model(prefix, config),
                  {rows_of(pipeline.source.vocabulary(), config.data.source_vocabulary),
                   rows_of(pipeline.target.vocabulary(), config.data.target_vocabulary)}) {
    if (variables.model().shares_input_embeddings() && pipeline.source.vocabulary() != pipeline.target.vocabulary())
      throw UserError("'{}' has one embedding table for two different vocabularies, which nmt-train can't have.",
                      prefix.string());
  }

  TextPipeline pipeline;
  tf::Variables variables;
};

// Ours are a mean over tokens. Without `average_loss_in_time`, theirs are a mean over pairs.
float our_share_of_their_gradients(const Config& config, const TextPipeline& pipeline) {
  constexpr int64_t kPairsCounted = 10'000;
  if (!config.params.opennmt_sums_sentences) return 1;
  double pairs = 0;
  double tokens = 0;
  for (const ParallelFiles& files : config.data.train_files) {
    PairReader reader(files);
    for (TextPair pair; reader.pairs_read() < kPairsCounted && reader.next(pair); ++pairs)
      tokens += static_cast<double>(pipeline.encode_masked(Side::kTarget, pair.target).text().size() + 1);
  }
  return tokens > 0 ? static_cast<float>(pairs / tokens) : 1;
}

TrainState state_to_go_on(const Path& prefix, const tf::Variables& variables) {
  const int64_t steps = tf::adam_steps_of(tf::TensorBundle(prefix)).value_or(0);
  if (steps <= 0)
    throw UserError(
        "'{}' holds no moments of Adam's, so its run can't go on. To train from its weights, leave out "
        "--continue_from_checkpoint.",
        prefix.string());
  TrainState state{.step = steps, .optimizer = "Adam", .has_epsilon_of_keras = true};
  for (const TensorSpec& tensor : tensors_of(variables.model(), {})) state.optimizer_steps[tensor.group_name] = steps;
  return state;
}

}  // namespace

Config load_config_with_description(const ConfigSources& sources, const RunOptions& options) {
  ConfigSources all = sources;
  all.find_model_file = [&](const Path& model_dir) {
    const Path prefix =
        find_opennmt_tf_checkpoint(options.checkpoint_path.empty() ? model_dir : options.checkpoint_path);
    const Path description = prefix.parent_path() / kModelDescriptionFile;
    std::error_code missing;
    return !prefix.empty() && exists(description, missing) ? description : Path();
  };
  return load_config(all);
}

Checkpoint open_opennmt_tf(const Path& prefix, const Config& config, CheckpointUse use, const Path& scratch) {
  const OpenNmtModel model(prefix, config);
  const std::optional<TrainState> state =
      use == CheckpointUse::kTrain ? std::optional(state_to_go_on(prefix, model.variables)) : std::nullopt;
  const auto folder = std::make_shared<ScratchFolder>(scratch.empty() ? new_temporary_folder() : scratch);
  make_directories(folder->path);
  model.variables.write_weights(folder->path / kWeightsFile);
  if (state)
    model.variables.write_moments(folder->path / kOptimizerFile, our_share_of_their_gradients(config, model.pipeline));
  write_description(model.variables.model(), model.pipeline, {}, folder->path);
  seal_checkpoint(folder->path, state ? state->step : step_of_opennmt_tf(prefix), state ? to_json_text(*state) : "{}");
  // A job that goes on after a stop knows its model by the times of these files.
  for (const auto& file : std::filesystem::directory_iterator(folder->path))
    last_write_time(file.path(), std::filesystem::last_write_time(prefix.string() + ".index"));
  Checkpoint checkpoint = open_checkpoint(folder->path, use);
  checkpoint.original = prefix;
  checkpoint.scratch = folder;
  return checkpoint;
}

Checkpoint open_all_of_opennmt_tf(const Path& prefix, const Config& config) {
  const bool can_go_on = tf::adam_steps_of(tf::TensorBundle(prefix)).value_or(0) > 0;
  return open_opennmt_tf(prefix, config, can_go_on ? CheckpointUse::kTrain : CheckpointUse::kTranslate);
}

void import_opennmt_tf(const Path& prefix, const Config& config, const Path& output_dir) {
  require_no_checkpoints(output_dir);
  const OpenNmtModel model(prefix, config);
  ModelUsage usage;
  usage.options = usage.options_with(config.translate);
  write_imported_model(output_dir, model.variables.model(), model.pipeline, usage,
                       [&](const Path& file) { model.variables.write_weights(file); });
}

void refuse_training_in_opennmt_tf(const Config& config, const RunOptions& options) {
  if (find_opennmt_tf_checkpoint(config.model_dir).empty()) return;
  const std::string folder = (config.model_dir / "").lexically_normal().parent_path().string();
  std::vector<std::string> command = without_options(options.invocation, {"--model_dir", "--run_dir"});
  command.insert(command.end(), {"--model_dir", folder + "-nmt"});
  if (options.checkpoint_path.empty()) {
    command.insert(command.end(), {"--checkpoint_path", folder});
    if (std::ranges::count(command, "train") > 0 && !options.continue_from_checkpoint)
      command.emplace_back("--continue_from_checkpoint");
  }
  throw UserError("model_dir '{}' is OpenNMT-tf's, and nmt-train never trains there. To go on in a new folder:\n{}",
                  folder, shell_command(command));
}

}  // namespace nmt
