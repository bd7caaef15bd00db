#include "inference/model_description.h"

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/saved_model.h"

namespace nmt {
namespace {

void resolve_sharing(ModelDescription& model) {
  if (model.config.share_embeddings != EmbeddingSharing::kAuto) return;
  const bool is_one_vocabulary = model.codec.source.vocabulary() == model.codec.target.vocabulary();
  const bool is_one_width = model.config.encoder.num_units == model.config.decoder.num_units;
  model.config.share_embeddings =
      is_one_vocabulary && is_one_width ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
}

// Empty if the checkpoint has no settings, or can't be opened.
std::string defaults_of_model(const Path& path, bool has_config_file) {
  Checkpoint checkpoint;
  ModelUsage usage;
  try {
    const log::Silence silence;
    checkpoint = open_checkpoint(path, CheckpointUse::kDescribe);
    usage = read_usage(checkpoint.folder);
  } catch (const UserError&) {  // The command itself will say what is wrong.
    return "";
  }
  if (usage.beam_width == 0 && checkpoint.step > 0 && !has_config_file) {
    const Path config = checkpoint.folder.parent_path() / "config.yml";
    log::info(
        "Note: this checkpoint doesn't hold its run's beam, length penalty, prefixes and BLEU tokenizer. For those, "
        "add --config {}",
        exists(config) ? shell_quote(config.string()) : "with the run's config.yml");
  }
  return usage.default_config();
}

}  // namespace

const Path& require_model_dir(const Config& config) {
  if (config.model_dir.empty())
    throw UserError("model_dir is missing. Set it in the configuration, or with --model_dir, to the model's folder.");
  return config.model_dir;
}

ModelDescription describe_checkpoint(const Config& config, const Checkpoint& checkpoint) {
  const ModelSpec trained = read_model_spec(checkpoint);
  ModelDescription model{checkpoint, config.model(trained), read_codec(checkpoint.folder),
                         read_usage(checkpoint.folder)};
  resolve_sharing(model);
  require_same_shape(model.config, trained, checkpoint.folder.string());
  require_same_codec(config.data, model.codec, checkpoint.folder);
  return model;
}

ModelDescription describe_new_model(const Config& config) {
  if (config.model().encoder.position_table > 0 || config.model().decoder.position_table > 0)
    throw UserError("model.position_table is only for imported models. Remove it, or give --checkpoint_path.");
  ModelDescription model{std::nullopt, config.model(), prepare_codec(config.data, config.model_dir)};
  resolve_sharing(model);
  if (model.config.shares_input_embeddings() && model.codec.source.vocabulary() != model.codec.target.vocabulary()) {
    throw UserError(
        "model.share_embeddings needs one vocabulary for both languages, but the two differ. Use shared subwords or "
        "the same vocabulary file, or set model.share_embeddings to 'target' or 'none'.");
  }
  return model;
}

void require_no_replacing(const Config& config, const ModelDescription& model) {
  if (!config.params.replace_unknown_target || model.codec.target.spells_in_bytes() || !model.usage.writes_unknown)
    return;
  throw UserError(
      "params.replace_unknown_target is not supported: it needs alignments, and this model can write <unk>. Remove it; "
      "with data.subwords, no token is unknown.");
}

const Path& trained_model_path(const Config& config, const RunOptions& options) {
  return options.checkpoint_path.empty() ? require_model_dir(config) : options.checkpoint_path;
}

ModelDescription describe_trained_model(const Config& config, const RunOptions& options) {
  ModelDescription model = describe_checkpoint(config, open_checkpoint(trained_model_path(config, options)));
  require_no_replacing(config, model);
  return model;
}

Config load_config_of_model(ConfigSources sources, const RunOptions& options) {
  sources.defaults = [&](const Path& model_dir) {
    const Path& path = options.checkpoint_path.empty() ? model_dir : options.checkpoint_path;
    return path.empty() ? "" : defaults_of_model(path, !sources.files.empty());
  };
  return load_config(sources);
}

}  // namespace nmt
