#include "convert/huggingface/export.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/saved_model.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/huggingface/weight_export.h"
#include "convert/model_card.h"
#include "text/pipeline_files.h"

namespace nmt::hf {
namespace {

Json token_settings(const ExportedTokenizer& tokenizer, const ModelSpec& model, const Vocabulary& target) {
  Json ids;
  for (const auto& [key, token] : {std::pair{"pad_token_id", kPadId},
                                   {"bos_token_id", kBosId},
                                   {"eos_token_id", kEosId},
                                   {"decoder_start_token_id", decoder_start_of(model, target)}}) {
    if (const auto id = tokenizer.id_of(token)) ids[key] = *id;
  }
  return ids;
}

Json generation_settings(Json settings, const ExportedTokenizer& tokenizer, const TextPipeline& pipeline,
                         const ModelUsage& usage) {
  for (const char* key : {"pad_token_id", "bos_token_id"}) {
    if (settings.contains(key)) settings["bad_words_ids"].push_back({settings[key]});
  }
  const TranslateOptions& options = usage.options;
  settings.update(options.changed(&OptionRow::in_transformers));
  settings["max_length"] = options.maximum_decoding_length + 1;  // Their lengths count the start token.
  if (options.minimum_decoding_length > 0) settings["min_length"] = options.minimum_decoding_length + 1;
  // They warn of an option that has no effect.
  settings["length_penalty"] = options.length_penalty;
  if (options.beam_width == 1) settings.erase("length_penalty");
  if (options.samples()) settings["do_sample"] = true;
  if (!options.samples()) settings.erase("temperature");
  for (const std::string& key : options.changed_but_unnamed(&OptionRow::in_transformers))
    log::warning_once(fmt::format("transformers has nothing like {}, so this export translates without it.", key));
  if (const TokenIds prefix = pipeline.encode_prefix(Side::kTarget, usage.options.prefixes.target); prefix.size() == 1)
    settings["forced_bos_token_id"] = tokenizer.id_of(prefix.front()).value_or(0);
  return settings;
}

// What CTranslate2's converter would get wrong. Empty if there is nothing.
std::string_view feature_lost_in_converter(const ModelSpec& model, Family family, const ExportedTokenizer& tokenizer) {
  constexpr double kEpsilonOfT5 = 1e-6;
  if (tokenizer.has_two_vocabularies()) return "two vocabularies";
  if (model.encoder.num_heads != model.decoder.num_heads) return "two numbers of heads";
  if (family == Family::kT5 && model.norm_epsilon != kEpsilonOfT5) return "norm_epsilon";
  if (family == Family::kM2m100 && model.decoder.position_table == 0) return "positions, which it counts from 2";
  return "";
}

// For the programs that would run this export wrongly, and that no other weights could suit.
std::vector<std::string> limits_of(const ModelSpec& model, Family family, const ExportedTokenizer& tokenizer) {
  std::vector<std::string> limits;
  if (family == Family::kM2m100 && !model.shares_input_embeddings() && !tokenizer.stacks_vocabularies())
    limits.emplace_back(
        "this export needs transformers 5, since version 4 may give both its sides one embedding table.");
  if (const std::string_view feature = feature_lost_in_converter(model, family, tokenizer); !feature.empty()) {
    limits.push_back(
        fmt::format("CTranslate2's converter misreads this model's {}. For CTranslate2, use nmt-train's export "
                    "--format ctranslate2.",
                    feature));
  }
  return limits;
}

}  // namespace

// A family can hold the model if its configuration reads back the same.
std::string model_type_for(const ModelSpec& model, const Origin& origin) {
  std::string type(origin.is_published() ? origin.model_type : nearest_family(model).model_type);
  const Family family = family_of(type);
  ModelSpec held = spec_of(with_defaults(config_of(model, type)));
  held.decoder_start_token = model.decoder_start_token;
  held.share_embeddings = model.share_embeddings;
  if (family != Family::kT5) held.output_layer_bias = model.output_layer_bias;
  if (family == Family::kT5)  // It scales the outputs only of a tied table.
    held.share_embeddings = model.scale_outputs || model.shares_output_embeddings()
                                ? EmbeddingSharing::kAll
                                : EmbeddingSharing::kSourceTargetInput;
  if (family == Family::kT5 && origin.is_published() && model.shares_input_embeddings())
    held.share_embeddings = model.share_embeddings;
  std::vector<std::string> needs;
  for (const auto& [key, ours, theirs] : shape_differences(model, held)) {
    needs.push_back(key == "position_table" ? "its own positions, which model.position_table: 1024 gives a new model"
                                            : fmt::format("model.{}: {} in place of {}", key, theirs, ours));
  }
  if (needs.empty()) return type;
  throw UserError("no model of Hugging Face has this shape. The nearest, {}, needs {}. Export as ctranslate2.", type,
                  fmt::join(needs, ", and "));
}

void check_export(const ModelSpec& model, const TextPipeline& pipeline, const ModelUsage& usage) {
  model_type_for(model, usage.origin);
  const ExportedTokenizer tokenizer(pipeline, usage, model);
}

void check_weights(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage) {
  const ModelSpec model = read_model_spec(checkpoint).without_lora();
  const ExportedTokenizer tokenizer(pipeline, usage, model);
  const WeightExporter weights(checkpoint, SavedWeights::View::kBase, model, pipeline, tokenizer,
                               family_of(model_type_for(model, usage.origin)));
}

void write_folder(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder, SavedWeights::View view) {
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  const ModelSpec model = read_model_spec(checkpoint).without_lora();
  const std::string type = model_type_for(model, usage.origin);
  const Family family = family_of(type);
  const ExportedTokenizer tokenizer(pipeline, usage, model);
  WeightExporter weights(checkpoint, view, model, pipeline, tokenizer, family);
  weights.write(folder / "model.safetensors");
  tokenizer.write(folder);

  const Json tokens = token_settings(tokenizer, model, pipeline.target.vocabulary());
  Json config = config_of(model, type);
  config.update(tokens);
  config.update({{"vocab_size", weights.rows(Side::kSource)}, {"tokenizer_class", tokenizer.tokenizer_class()}});
  config["tie_word_embeddings"] = weights.ties_output();
  if (family == Family::kT5) config["scale_decoder_outputs"] = weights.scales_outputs();
  if (family == Family::kMarian) {
    config.update({{"decoder_vocab_size", weights.rows(Side::kTarget)},
                   {"forced_eos_token_id", tokens.at("eos_token_id")},
                   {"share_encoder_decoder_embeddings", model.shares_input_embeddings()}});
  }
  for (const auto& [source, target, prefixes, is_published] : usage.languages.pairs) {
    if (is_published)
      config["task_specific_params"][fmt::format("translation_{}_to_{}", source, target)] = {
          {"prefix", prefixes.source + " "}};
  }
  write_file(folder / "config.json", config.dump(2) + "\n");
  write_file(folder / "generation_config.json", generation_settings(tokens, tokenizer, pipeline, usage).dump(2) + "\n");
  std::string how_to_use = example_for_transformers(pipeline, usage, tokenizer.adds_language());
  for (const std::string& limit : limits_of(model, family, tokenizer)) {
    log::warning_once(limit);
    how_to_use += "\nNote that " + limit + "\n";
  }
  write_model_card(checkpoint, pipeline, usage, "transformers", how_to_use, folder);
  if (!usage.origin.tokenizer_class.empty() && tokenizer.tokenizer_class() != usage.origin.tokenizer_class) {
    log::info(
        "Note: the export has a {0}, since a {1} would split this model's text otherwise. Its model card shows how to "
        "use it.",
        tokenizer.tokenizer_class(), usage.origin.tokenizer_class);
  }
}

}  // namespace nmt::hf
