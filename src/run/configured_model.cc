#include "run/configured_model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "checkpoint/best_checkpoint.h"
#include "checkpoint/other_trainers.h"
#include "io/pair_reader.h"
#include "run/opennmt_tf_model.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

void resolve_sharing(ModelDescription& model) {
  if (model.spec.share_embeddings != EmbeddingSharing::kAuto) return;
  const bool is_one_vocabulary = model.pipeline.source.vocabulary() == model.pipeline.target.vocabulary();
  const bool is_one_width = model.spec.encoder.num_units == model.spec.decoder.num_units;
  model.spec.share_embeddings = is_one_vocabulary && is_one_width ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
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

void fit_to_model(Config& config, const ModelUsage& usage, bool trains) {
  const auto add_languages = [&](ParallelFiles& files) {
    if (std::error_code missing; !usage.origin.is_published() || !exists(files.source, missing)) return;
    Languages languages = languages_in(config.translate);
    std::tie(languages.source, languages.target) = languages_of(files);
    if (languages.source.empty()) languages.source = usage.options.languages.source;
    if (languages.target.empty()) languages.target = usage.options.languages.target;
    files.prefixes = usage.languages.signalled(files.prefixes, languages);
  };
  if (trains) std::ranges::for_each(config.data.train_files, add_languages);
  for (ValidationFiles& set : config.data.eval_sets) add_languages(set.files);
  config.device.model_overflows_float16 = usage.origin.overflows_float16();
  if (usage.origin.overflows_float16() && config.device.precision == Precision::kFloat16) {
    throw UserError(
        "train.precision is float16, but T5's activations pass 65,504, the largest number that float16 holds. Set it "
        "to auto, which takes bfloat16 where there is any and float32 elsewhere.");
  }
}

// So that a checkpoint alone gives the score that its run did.
void take_scoring_of(const ModelUsage& usage, EvalConfig& eval) {
  if (!eval.names_case) eval.scoring.lowercase = usage.lowercase;
  const auto stored = std::ranges::find(kBleuTokenizerNames, usage.bleu_tokenizer);
  // `auto` differs from 13a only where 13a can't score.
  if (!eval.names_tokenizer && !usage.is_tokenizer_automatic && stored != kBleuTokenizerNames.end() && *stored != "13a")
    eval.scoring.tokenize = static_cast<BleuTokenizer>(stored - kBleuTokenizerNames.begin());
}

void note_missing_settings(const Checkpoint& checkpoint) {
  const Path config = checkpoint.folder.parent_path() / "config.yml";
  log::info(
      "Note: this checkpoint doesn't hold its run's beam, length penalty, prefixes and BLEU tokenizer. For those, "
      "add --config {}",
      exists(config) ? shell_quote(config.string()) : "with the run's config.yml");
}

}  // namespace

const Path& require_model_dir(const Config& config) {
  if (config.model_dir.empty())
    throw UserError("model_dir is missing. Set it in the configuration, or with --model_dir, to the model's folder.");
  return config.model_dir;
}

ModelDescription describe_checkpoint(const Config& config, const Checkpoint& checkpoint) {
  ModelDescription model = describe_model(checkpoint);
  const ModelSpec trained = std::exchange(model.spec, config.model(model.spec));
  model.spec.lora = trained.lora;
  if (model.spec.share_embeddings == EmbeddingSharing::kAuto && trained.shares_output_embeddings())
    model.spec.share_embeddings = trained.share_embeddings;
  resolve_sharing(model);
  require_same_shape(model.spec, trained, checkpoint.name());
  require_same_pipeline(config.data, model.pipeline, checkpoint.name());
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
  if (model.spec.shares_input_embeddings() &&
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

Checkpoint open_model(const Path& path, const Config& config, bool wants_latest) {
  const Path prefix = find_opennmt_tf_checkpoint(path);
  return prefix.empty() ? open_best_checkpoint(path, wants_latest)
                        : open_opennmt_tf(prefix, config, CheckpointUse::kTranslate);
}

Checkpoint open_trained_model(const Config& config, const RunOptions& options) {
  return open_model(trained_model_path(config, options), config, options.wants_latest);
}

ModelDescription describe_trained_model(const Config& config, const RunOptions& options) {
  ModelDescription model = describe_checkpoint(config, open_trained_model(config, options));
  if (!config.data.placeholders.empty() && !model.pipeline.masker.is_on())
    log::info(
        "Note: this model lacks the tokens of data.placeholders, so it reads tags and variables as text. To teach it, "
        "add them with update_vocab, and train it.");
  return model;
}

Config load_config_to_train(const ConfigSources& sources, RunOptions& options) {
  Config config = load_config_with_description(sources, options);
  const bool resumes = !checkpoint_steps(config.model_dir).empty();
  if (!resumes && options.checkpoint_path.empty()) {
    if (options.continue_from_checkpoint)
      throw UserError(
          "--continue_from_checkpoint has nothing to go on from, since '{}' holds no run. Name the run with "
          "--checkpoint_path, or leave the flag out to start a new one.",
          config.model_dir.string());
    options.checkpoint_path = config.train.start_from;
  }
  const Path& path = resumes ? config.model_dir : options.checkpoint_path;
  const auto [checkpoint, usage] =
      peek_at_model(path, resumes || options.continue_from_checkpoint || options.wants_latest);
  if (path.empty() || !checkpoint.folder.empty()) fit_to_model(config, usage, /*trains=*/true);
  options.seed = config.seed;
  return config;
}

Config load_config_of_model(const ConfigSources& sources, const RunOptions& options) {
  Config config = load_config_with_description(sources, options);
  const auto [checkpoint, usage] =
      peek_at_model(options.checkpoint_path.empty() ? config.model_dir : options.checkpoint_path, options.wants_latest);
  if (checkpoint.folder.empty()) return config;
  if (usage.bleu_tokenizer.empty() && checkpoint.step > 0 && sources.files.empty()) note_missing_settings(checkpoint);
  take_scoring_of(usage, config.eval);
  fit_to_model(config, usage, /*trains=*/false);
  return config;
}

void tell_languages_of(const ParallelFiles& files, const RunOptions& options, Config& config) {
  const ModelUsage usage = peek_at_model(trained_model_path(config, options), options.wants_latest).second;
  const Languages named = languages_in(config.translate);
  std::error_code missing;
  if (!usage.origin.is_published() || !usage.languages.is_told() || !named.source.empty() || !named.target.empty() ||
      !usage.options_with(config.translate).prefixes.source.empty() || !exists(files.source, missing))
    return;
  const auto [source, target] = languages_of(files);
  if (!source.empty() && !target.empty())
    config.translate.update({{"source_language", source}, {"target_language", target}});
}

TranslateOptions options_to_translate(const Config& config, const ModelUsage& usage, const Prefixes* prefixes) {
  TranslateOptions options =
      prefixes != nullptr ? usage.options.with(config.translate) : usage.options_with(config.translate);
  if (prefixes != nullptr) options.prefixes = *prefixes;
  options.seed = config.seed.value_or(kDefaultSeed);
  if (options.coverage_penalty > 0 && options.beam_width == 1)
    log::note_once("params.coverage_penalty has no effect while params.beam_width is 1.");
  if (options.shortlist && usage.shortlist.empty() && prefixes == nullptr)
    log::note_once(
        "this model has no shortlist, so all tokens are scored. Only training with infer.shortlist makes one.");
  if (!options.samples() && options.sampling_temperature != 1)
    log::note_once("params.sampling_temperature has no effect while params.sampling_topk is 1.");
  return options;
}

}  // namespace nmt
