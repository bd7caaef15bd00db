#include "train/inputs.h"

#include "base/error.h"
#include "data/cache_builder.h"
#include "data/training_files.h"
#include "formats/codec_files.h"

namespace nmt {
namespace {

const Path& require_model_dir(const Config& config) {
  if (config.model_dir.empty())
    throw UserError("model_dir is missing. Set it in the configuration, or with --model_dir, to the model's folder.");
  return config.model_dir;
}

ModelDescription describe_checkpoint(const Config& config, const Checkpoint& checkpoint) {
  const ModelConfig trained = model_from_yaml(read_file(checkpoint.folder / kModelConfigFile, kMaxYamlBytes));
  ModelDescription model{checkpoint, config.model(trained), read_codec(checkpoint.folder)};
  require_same_shape(model.config, trained, checkpoint.folder.string());
  require_same_codec(config.data, model.codec, checkpoint.folder);
  return model;
}

ModelDescription describe_new_model(const Config& config) {
  ModelDescription model{std::nullopt, config.model(), prepare_codec(config.data, config.model_dir)};
  if (model.config.shares_input_embeddings() && model.codec.source.vocabulary() != model.codec.target.vocabulary()) {
    throw UserError(
        "model.share_embeddings needs one vocabulary for both languages, but the two differ. Use shared subwords or "
        "the same vocabulary file, or set model.share_embeddings to 'target' or 'none'.");
  }
  return model;
}

// Creating the lock file also shows, now rather than at the first save, that the folder can be written.
std::unique_ptr<File> lock_model_dir(const Path& model_dir) {
  make_directories(model_dir);
  auto lock = std::make_unique<File>(model_dir / ".lock", File::Mode::kAppend);
  if (!lock->try_lock())
    throw UserError("another nmt-train is training in '{}'. Stop it, or choose another model_dir.", model_dir.string());
  return lock;
}

}  // namespace

ModelDescription describe_trained_model(const Config& config, const RunOptions& options) {
  return describe_checkpoint(
      config, open_checkpoint(options.checkpoint_path.empty() ? require_model_dir(config) : options.checkpoint_path));
}

TrainingInputs prepare_training(const Config& config, const RunOptions& options, int threads) {
  if (!options.checkpoint_path.empty()) {
    throw UserError(
        "training from --checkpoint_path is not supported by this version of nmt-train. To go on with a run, give its "
        "model_dir.");
  }
  refuse_foreign_checkpoints(require_model_dir(config));
  // A first start checks the files before it creates anything. A later one needn't read them at all.
  std::optional<int64_t> lines;
  if (checkpoint_steps(config.model_dir).empty()) lines = check_training_files(config.data);
  auto lock = lock_model_dir(config.model_dir);
  const auto checkpoint = latest_checkpoint(config.model_dir, CheckpointUse::kTrain);
  ModelDescription model = checkpoint ? describe_checkpoint(config, *checkpoint) : describe_new_model(config);
  Corpus corpus(prepare_cache(config, model.codec, threads, lines), config, model.codec);
  report_corpus(corpus.summary(), config.data, model.codec);
  return {std::move(lock), std::move(model), std::move(corpus)};
}

}  // namespace nmt
