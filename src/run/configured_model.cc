#include "run/configured_model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "checkpoint/best_checkpoint.h"
#include "checkpoint/language_tokens.h"
#include "checkpoint/saved_model.h"
#include "io/pair_reader.h"
#include "text/pipeline_files.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

void resolve_sharing(ModelDescription& model) {
  if (model.config.share_embeddings != EmbeddingSharing::kAuto) return;
  const bool is_one_vocabulary = model.pipeline.source.vocabulary() == model.pipeline.target.vocabulary();
  const bool is_one_width = model.config.encoder.num_units == model.config.decoder.num_units;
  model.config.share_embeddings =
      is_one_vocabulary && is_one_width ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
}

// Both are empty if it can't be opened. The command itself will say what is wrong.
std::pair<Checkpoint, ModelUsage> peek_at_model(const Path& path, bool wants_latest) {
  try {
    const log::Silence silence;
    if (path.empty()) return {};
    const Checkpoint checkpoint = open_best_checkpoint(path, wants_latest, CheckpointUse::kDescribe);
    return {checkpoint, read_usage(checkpoint.folder)};
  } catch (const UserError&) {
    return {};
  }
}

// The prefixes that a checkpoint has stored are for its own languages.
Prefixes prefixes_to_translate(Prefixes prefixes, const ModelUsage& usage, Languages wanted) {
  const auto differs = [](const std::string& given, const std::string& stored) {
    return !given.empty() && given != stored;
  };
  const bool has_new_source = differs(wanted.source, usage.source_language) || !wanted.source_token.empty();
  const bool has_new_target = differs(wanted.target, usage.target_language) || !wanted.target_token.empty();
  const bool names_both = names_source_language(usage.origin);
  const bool renews_source =
      names_both ? has_new_source : has_new_target || (has_new_source && !usage.origin.tasks.empty());
  if (usage.origin.is_told_languages() && renews_source && prefixes.source == usage.source_prefix)
    prefixes.source.clear();
  if (names_both && has_new_target && prefixes.target == usage.target_prefix) prefixes.target.clear();
  if (wanted.source.empty()) wanted.source = usage.source_language;
  if (wanted.target.empty()) wanted.target = usage.target_language;
  return with_languages(prefixes, usage.origin, wanted);
}

void fit_to_model(Config& config, const ModelUsage& usage, bool trains) {
  DataConfig& data = config.data;
  const Languages configured{data.reading.source_language, data.reading.target_language, data.source_language_token,
                             data.target_language_token};
  const auto add_languages = [&](ParallelFiles& files) {
    if (std::error_code missing; !usage.origin.is_published() || !exists(files.source, missing)) return;
    Languages languages = configured;
    std::tie(languages.source, languages.target) = languages_of(files);
    if (languages.source.empty()) languages.source = usage.source_language;
    if (languages.target.empty()) languages.target = usage.target_language;
    files.prefixes = with_languages(files.prefixes, usage.origin, languages);
  };
  if (trains) std::ranges::for_each(data.train_files, add_languages);
  for (ValidationFiles& set : data.eval_sets) add_languages(set.files);
  // In training, an empty one stands for the validation set's.
  const Prefixes prefixes = prefixes_to_translate(config.infer.prefixes, usage, configured);
  if (!trains || !config.infer.prefixes.source.empty()) config.infer.prefixes.source = prefixes.source;
  if (!trains || !config.infer.prefixes.target.empty()) config.infer.prefixes.target = prefixes.target;
  DecodingConfig& decoding = config.params.decoding;
  if (decoding.source_language.empty()) decoding.source_language = usage.source_language;
  if (decoding.target_language.empty()) decoding.target_language = usage.target_language;
  if (decoding.chooses_length_penalty && usage.beam_width > 1) decoding.length_penalty = usage.length_penalty;
  decoding.split_sentences = config.infer.split_sentences.value_or(usage.split_sentences);
  if (!trains) decoding.longest_trained = usage.longest_source;
  config.device.model_overflows_float16 = usage.origin.overflows_float16();
  if (usage.origin.overflows_float16() && config.device.precision == Precision::kFloat16) {
    throw UserError(
        "train.precision is float16, but T5's activations pass 65,504, the largest number that float16 holds. Set it "
        "to auto, which takes bfloat16 where there is any and float32 elsewhere.");
  }
}

std::string defaults_of_model(const Checkpoint& checkpoint, const ModelUsage& usage, bool has_config_file) {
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
  ModelDescription model{checkpoint, config.model(trained), read_pipeline(checkpoint.folder),
                         read_usage(checkpoint.folder)};
  model.config.lora = trained.lora;
  resolve_sharing(model);
  require_same_shape(model.config, trained, checkpoint.folder.string());
  require_same_pipeline(config.data, model.pipeline, checkpoint.folder);
  if (const auto& kinds = config.data.placeholders; !kinds.empty()) {
    require_subwords_to_mask(model.pipeline);
    if (model.pipeline.has_numbered_tokens()) model.pipeline.set_placeholders(kinds);
  }
  return model;
}

ModelDescription describe_new_model(const Config& config) {
  if (config.model().has_lora())
    throw UserError(
        "model.lora adapts a model that is already trained. Give that with --checkpoint_path, or remove model.lora.");
  ModelDescription model{std::nullopt, config.model(), prepare_pipeline(config.data, config.model_dir)};
  resolve_sharing(model);
  if (model.config.shares_input_embeddings() &&
      model.pipeline.source.vocabulary() != model.pipeline.target.vocabulary()) {
    throw UserError(
        "model.share_embeddings needs one vocabulary for both languages, but the two differ. Use shared subwords or "
        "the same vocabulary file, or set model.share_embeddings to 'target' or 'none'.");
  }
  return model;
}

const Path& trained_model_path(const Config& config, const RunOptions& options) {
  return options.checkpoint_path.empty() ? require_model_dir(config) : options.checkpoint_path;
}

Checkpoint open_trained_model(const Config& config, const RunOptions& options) {
  return open_best_checkpoint(trained_model_path(config, options), options.wants_latest);
}

ModelDescription describe_trained_model(const Config& config, const RunOptions& options) {
  ModelDescription model = describe_checkpoint(config, open_trained_model(config, options));
  if (!config.data.placeholders.empty() && !model.pipeline.masker.is_on())
    log::warning(
        "data.placeholders has no effect on this model, which lacks their tokens. Add them with update_vocab, and "
        "train it.");
  return model;
}

Config load_config_to_train(const ConfigSources& sources, const RunOptions& options) {
  Config config = load_config(sources);
  const bool resumes = !checkpoint_steps(config.model_dir).empty();
  const Path& path = resumes ? config.model_dir : options.checkpoint_path;
  const auto [checkpoint, usage] =
      peek_at_model(path, resumes || options.continue_from_checkpoint || options.wants_latest);
  if (path.empty() || !checkpoint.folder.empty()) fit_to_model(config, usage, /*trains=*/true);
  return config;
}

Config load_config_of_model(ConfigSources sources, const RunOptions& options) {
  std::pair<Checkpoint, ModelUsage> model;
  sources.defaults = [&](const Path& model_dir) {
    model = peek_at_model(options.checkpoint_path.empty() ? model_dir : options.checkpoint_path, options.wants_latest);
    return defaults_of_model(model.first, model.second, !sources.files.empty());
  };
  Config config = load_config(sources);
  if (!model.first.folder.empty()) fit_to_model(config, model.second, /*trains=*/false);
  return config;
}

}  // namespace nmt
