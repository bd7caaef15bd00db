#include "train/inputs.h"

#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/shell_quote.h"
#include "data/cache_builder.h"
#include "data/training_files.h"
#include "formats/codec_files.h"
#include "formats/exports.h"
#include "formats/saved_model.h"
#include "formats/train_state.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

const Path& require_model_dir(const Config& config) {
  if (config.model_dir.empty())
    throw UserError("model_dir is missing. Set it in the configuration, or with --model_dir, to the model's folder.");
  return config.model_dir;
}

void settle_sharing(ModelDescription& model) {
  if (model.config.share_embeddings != EmbeddingSharing::kAuto) return;
  const bool is_one_vocabulary = model.codec.source.vocabulary() == model.codec.target.vocabulary();
  model.config.share_embeddings = is_one_vocabulary ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
}

ModelDescription describe_checkpoint(const Config& config, const Checkpoint& checkpoint) {
  const ModelConfig trained = read_model_config(checkpoint);
  ModelDescription model{checkpoint, config.model(trained), read_codec(checkpoint.folder)};
  settle_sharing(model);
  require_same_shape(model.config, trained, checkpoint.folder.string());
  require_same_codec(config.data, model.codec, checkpoint.folder);
  return model;
}

ModelDescription describe_new_model(const Config& config) {
  if (config.model().position_table > 0)
    throw UserError("model.position_table is only for imported models. Remove it, or give --checkpoint_path.");
  ModelDescription model{std::nullopt, config.model(), prepare_codec(config.data, config.model_dir)};
  settle_sharing(model);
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

std::string origin_of(const Path& checkpoint_path) {
  return checkpoint_path.empty()
             ? ""
             : fmt::format("{:016x}", hash_bytes(weakly_canonical(absolute(checkpoint_path) / "").string()));
}

void require_resumable(const Checkpoint& checkpoint) {
  if (checkpoint.can_resume) return;
  throw UserError(
      "'{}' holds only weights, so its run can't go on. To train from them, choose a new model_dir and give "
      "--checkpoint_path {} (without --continue_from_checkpoint).",
      checkpoint.folder.string(), shell_quote(checkpoint.folder.string()));
}

// The command that started a run from --checkpoint_path also resumes it.
void require_same_origin(const Checkpoint& latest, const Config& config, const RunOptions& options) {
  const Path& path = options.checkpoint_path;
  if (path.empty()) return;
  if (latest.can_resume && state_from_json_text(latest.training_state, latest.folder).origin == origin_of(path)) return;
  const bool is_its_own = is_same_file(path, latest.folder) || is_same_file(path, config.model_dir);
  if (is_its_own && (options.continue_from_checkpoint || !latest.can_resume)) return;
  throw UserError(
      "'{}' holds a run that didn't start from --checkpoint_path '{}'. Choose a new model_dir to train from that "
      "checkpoint, or leave out --checkpoint_path to resume this run.",
      config.model_dir.string(), path.string());
}

void require_protected(const std::vector<std::string>& tokens, const TextCodec& codec, const Checkpoint& checkpoint) {
  const std::set<std::string> known(codec.protected_tokens.begin(), codec.protected_tokens.end());
  for (const std::string& token : tokens) {
    if (known.contains(token)) continue;
    throw UserError(
        "'{}' lacks the protected token {}. Add all such tokens with the same configuration, then train from the new "
        "folder:\n"
        "nmt-train --config ... --checkpoint_path {} update_vocab --output_dir with-tags",
        checkpoint.folder.string(), token, shell_quote(checkpoint.folder.string()));
  }
}

std::optional<Checkpoint> starting_checkpoint(const RunOptions& options) {
  if (options.checkpoint_path.empty()) return std::nullopt;
  if (!options.continue_from_checkpoint) return open_checkpoint(options.checkpoint_path);
  Checkpoint checkpoint = open_checkpoint(options.checkpoint_path, CheckpointUse::kTrain);
  require_resumable(checkpoint);
  return checkpoint;
}

}  // namespace

const Path& trained_model_path(const Config& config, const RunOptions& options) {
  return options.checkpoint_path.empty() ? require_model_dir(config) : options.checkpoint_path;
}

ModelDescription describe_trained_model(const Config& config, const RunOptions& options) {
  return describe_checkpoint(config, open_checkpoint(trained_model_path(config, options)));
}

TrainingInputs prepare_training(const Config& config, const RunOptions& options, int threads) {
  refuse_foreign_checkpoints(require_model_dir(config));
  // A first start checks the files before it creates anything. A later one needn't read them at all.
  std::optional<int64_t> lines;
  std::optional<Checkpoint> checkpoint;
  if (checkpoint_steps(config.model_dir).empty()) {
    checkpoint = starting_checkpoint(options);
    lines = check_training_files(config.data);
  }
  Start start = !checkpoint ? Start::kFresh : options.continue_from_checkpoint ? Start::kContinue : Start::kFineTune;
  auto lock = lock_model_dir(config.model_dir);
  if (const auto latest = latest_checkpoint(config.model_dir, CheckpointUse::kTrain)) {
    const bool is_imported = latest->step == 0 && !latest->can_resume;
    if (!is_imported) require_resumable(*latest);
    require_same_origin(*latest, config, options);
    checkpoint = latest;
    start = is_imported ? Start::kFineTune : Start::kResume;
  }
  ModelDescription model = checkpoint ? describe_checkpoint(config, *checkpoint) : describe_new_model(config);
  if (checkpoint)
    require_protected(start == Start::kResume ? config.data.protected_tokens : find_protected_tokens(config.data),
                      model.codec, *checkpoint);
  if (config.eval.export_on_best) check_export(config.eval.export_format, config.data, model.codec);
  Corpus corpus(prepare_cache(config, model.codec, threads, lines), config, model.codec);
  report_corpus(corpus.summary(), config.data, model.codec);
  return {std::move(lock), std::move(model), std::move(corpus), start, origin_of(options.checkpoint_path)};
}

TrainingInputs read_prepared_training(const Config& config, Start start, const Path& checkpoint) {
  const CheckpointUse use = start == Start::kFineTune ? CheckpointUse::kTranslate : CheckpointUse::kTrain;
  ModelDescription model =
      checkpoint.empty() ? describe_new_model(config) : describe_checkpoint(config, open_checkpoint(checkpoint, use));
  Corpus corpus(open_prepared_cache(config, model.codec), config, model.codec);
  return {nullptr, std::move(model), std::move(corpus), start};
}

}  // namespace nmt
