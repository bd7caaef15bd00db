#include "convert/import.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/other_trainers.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/saved_model.h"
#include "checkpoint/store.h"
#include "convert/argos.h"
#include "convert/converted_model.h"
#include "convert/ctranslate2_names.h"
#include "convert/ctranslate2_shape.h"
#include "convert/huggingface/hub.h"
#include "convert/huggingface/import.h"
#include "convert/huggingface/peft.h"
#include "convert/import_files.h"
#include "text/pipeline_files.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

struct ImportedSettings {
  ForeignSpecialTokens special;
  SequenceControls source_controls;
  std::string source_prefix;  // That of an Argos package of ours.
};

// Older models have these in model.bin, and newer ones in config.json.
ImportedSettings read_settings(const ImportFiles& files, ct2::Reader& file, const ImportedShape& shape) {
  const auto old = [&](const char* name, bool fallback) {
    return read_setting(file, "", name).value_or(fallback ? 1 : 0) != 0;
  };
  const Json config = files.json("config.json");
  const auto token_name = [&](const char* name, const std::string& usual) {
    if (!config.value(name, Json()).is_null()) return config[name].get<std::string>();
    return file.has(name) ? file.read_text(name) : usual;
  };
  ForeignSpecialTokens special{token_name("unk_token", "<unk>"), token_name("bos_token", "<s>"),
                               token_name("eos_token", "</s>"), std::nullopt};
  if (config.contains("decoder_start_token") && config["decoder_start_token"].is_null())
    throw UserError(
        "this model can't be imported: it takes the decoder's start token from each request. Set decoder_start_token "
        "in its config.json.");
  if (!shape.starts_from_zero)
    special.decoder_start =
        config.value("decoder_start_token", old("with_target_bos", true) ? special.start : special.end);
  const bool adds_start = config.value("add_source_bos", old("with_source_bos", false));
  // Marian's sources always end with EOS.
  const bool adds_end = shape.starts_from_zero || config.value("add_source_eos", old("with_source_eos", false));
  if (!adds_start || !config.value(kBosIsPrefixKey, false)) return {special, {adds_start, adds_end}};
  const std::string prefix = std::exchange(special.start, kSpecialTokens[kBosId]);
  return {special, {.end = adds_end}, prefix};
}

// transformers' <pad> is our <blank>, unless it also starts a sentence, as T5's does.
std::vector<std::string> with_our_padding(std::vector<std::string> tokens, const ForeignSpecialTokens& special) {
  if (special.start != "<pad>") std::ranges::replace(tokens, std::string("<pad>"), std::string(kSpecialTokens[kPadId]));
  return tokens;
}

void warn_of_missing_end(const ImportedSettings& settings, const std::vector<std::string>& tokens) {
  if (settings.source_controls.end || std::ranges::count(tokens, "<pad>") == 0) return;
  log::warning(
      "this model may come from transformers, whose tokenizers put the end token after each source, but its "
      "config.json adds none. If so, set add_source_eos to true there, and import it again.");
}

// The rows of the four arrays that have one for each token.
class TokenTables {
 public:
  TokenTables(ct2::Reader& file, const ImportedShape& shape, const ImportedSettings& settings,
              const ImportedVocabulary& source, const ImportedVocabulary& target) {
    const bool lacks_a_special_token = target.rows[kEosId] == kNoRow ||
                                       (settings.special.decoder_start && target.decoder_start_row == kNoRow) ||
                                       (settings.source_controls.start && source.start_row == kNoRow) ||
                                       (settings.source_controls.end && source.rows[kEosId] == kNoRow);
    if (lacks_a_special_token) file.refuse("its vocabulary lacks its start or end token");
    const auto gather = [&](const std::string& name, const ImportedVocabulary& side, int64_t start_row, float scale) {
      const int64_t width = (name.starts_with("encoder") ? shape.config.encoder : shape.config.decoder).num_units;
      const std::vector<float> theirs = file.read(name);
      std::vector<float> ours(side.rows.size() * width);
      if (file.shape(name).size() != 2 || file.shape(name)[1] != width ||
          std::ranges::max(side.rows) >= file.shape(name)[0])
        file.refuse(fmt::format("'{}' has the wrong shape", name));
      for (int64_t id = 0; id < std::ssize(side.rows); ++id) {
        const int64_t row = id == kBosId ? start_row : side.rows[id];
        for (int64_t i = 0; i < width && row != kNoRow; ++i) ours[id * width + i] = theirs[row * width + i] * scale;
      }
      return ours;
    };
    // Where <s> is unused it gets the decoder's row, so that tied tables stay equal.
    source_ = gather(shape.source_table, source,
                     settings.source_controls.start ? source.start_row : source.decoder_start_row, shape.source_scale);
    target_ = gather("decoder/embeddings/weight", target, target.decoder_start_row, shape.target_scale);
    output_ = gather("decoder/projection/weight", target, target.decoder_start_row, 1);
    std::vector<float> bias(file.shape("decoder/projection/weight")[0]);
    if (file.has("decoder/projection/bias")) bias = file.read("decoder/projection/bias");
    if (std::ranges::max(target.rows) >= std::ssize(bias)) file.refuse("its output bias has the wrong shape");
    for (const int64_t row : target.rows) bias_.push_back(row == kNoRow ? kImpossibleToken : bias[row]);
    shares_input_ = source.vocabulary == target.vocabulary && source_ == target_;
  }

  EmbeddingSharing sharing() const { return sharing_of(shares_input_, output_ == target_); }

  // By CTranslate2's name; null for any other array.
  const std::vector<float>* find(const std::string& name) const {
    if (name.starts_with("encoder/embeddings")) return &source_;
    if (name.starts_with("decoder/embeddings")) return &target_;
    if (name.starts_with("decoder/projection")) return name.ends_with("bias") ? &bias_ : &output_;
    return nullptr;
  }

 private:
  std::vector<float> source_;
  std::vector<float> target_;
  std::vector<float> output_;
  std::vector<float> bias_;
  bool shares_input_ = false;
};

// One of our tensors, from the arrays that hold its parts. A bias that only some layers have is zero in the others.
std::vector<float> join_parts(ct2::Reader& file, const std::multimap<int64_t, std::string>& names,
                              const TensorPart& first) {
  const int64_t size = first.tensor.size() / first.count;
  std::vector<float> values;
  for (const auto& [index, name] : names) {
    const bool is_left_out = name.ends_with("/bias") && !file.has(name);
    if (!is_left_out && file.shape(name) != first.shape_within(first.tensor.shape))
      file.refuse(fmt::format("'{}' has the wrong shape", name));
    const std::vector<float> part = is_left_out ? std::vector<float>(size) : file.read(name);
    if (std::ssize(values) == index * size) {
      values.insert(values.end(), part.begin(), part.end());
    } else if (!std::equal(part.begin(), part.end(), values.end() - size)) {
      throw UserError(
          "this model can't be imported: its layers differ in '{}', which nmt-train's share. Choose another model.",
          name.substr(name.rfind('/') + 1));
    }
  }
  return values;
}

void write_imported_weights(ct2::Reader& file, const ModelSpec& model, VocabularySizes vocabulary,
                            const TokenTables& tables, float output_scale, const Path& path) {
  const auto parts = ctranslate2_names(model, vocabulary);
  std::map<std::string, std::multimap<int64_t, std::string>> their_names;  // By our name, then by part.
  for (const auto& [theirs, part] : parts) their_names[part.tensor.name].emplace(part.index, theirs);
  std::vector<ArrayInfo> arrays;
  arrays.reserve(their_names.size());
  for (const auto& [ours, theirs] : their_names)
    arrays.push_back({ours, parts.at(theirs.begin()->second).tensor.shape});
  // The output's scale goes into the last norm, so that a tied table stays tied.
  const std::string last_norm =
      (model.decoder.pre_norm ? "decoder" : sublayers_of(model, Side::kTarget).back().group_name) + "/layer_norm/";
  SafetensorsWriter writer(path, arrays);
  for (const auto& [ours, theirs] : their_names) {
    const std::string& first = theirs.begin()->second;
    const auto* table = tables.find(first);
    std::vector<float> values = table != nullptr ? *table : join_parts(file, theirs, parts.at(first));
    if (ours.starts_with(last_norm)) {
      for (float& value : values) value *= output_scale;
    }
    writer.append(values);
  }
  writer.finish();
}

// An export of ours brings its own rules.
TextPipeline imported_pipeline(const ImportFiles& files, const std::optional<ConvertedModel>& converted,
                               const Vocabulary& source, const Vocabulary& target) {
  if (!files.own_checkpoint().empty()) {
    if (TextPipeline own = read_pipeline(files.own_checkpoint()); own.has_opennmt()) return own;
  }
  const auto [of_source, of_target] =
      converted ? converted->tokenizers(files, source, target) : files.tokenizers(source, target);
  if (files.own_checkpoint().empty()) return {of_source, of_target};
  TextPipeline pipeline = read_pipeline(files.own_checkpoint());
  pipeline.source = pipeline.source.with(of_source.subword_model(), source);
  pipeline.target = pipeline.target.with(of_target.subword_model(), target);
  if (!pipeline.has_numbered_tokens()) pipeline.set_placeholders({});
  return pipeline;
}

ModelUsage imported_usage(const ImportFiles& files, const TextPipeline& pipeline, const std::string& source_prefix) {
  const Path ours = files.own_checkpoint();
  // A published model has learnt single sentences.
  ModelUsage usage = ours.empty() ? ModelUsage{{.split_sentences = true}} : read_usage(ours);
  const Json metadata = files.json("metadata.json");
  const auto take = [&](const char* key, std::string& value) {
    if (metadata.contains(key) && metadata[key].is_string()) value = metadata[key];
  };
  take("from_code", usage.options.languages.source);
  take("to_code", usage.options.languages.target);
  take("target_prefix", usage.options.prefixes.target);
  if (!source_prefix.empty()) usage.source_prefixes.insert(usage.options.prefixes.source = source_prefix);
  if (!usage.options.prefixes.target.empty()) {
    usage.target_prefixes.insert(usage.options.prefixes.target);
    log::info("Note: this model starts each translation with the prefix {}.", usage.options.prefixes.target);
  }
  for (const std::string& token : pipeline.source.vocabulary().tokens()) {  // OPUS-MT's names for its target languages.
    if (ours.empty() && token.starts_with(">>") && is_language_tag(token)) usage.source_prefixes.insert(token);
  }
  if (std::string splitter = files.sentence_splitter(); !splitter.empty())
    usage.sentence_splitter = std::move(splitter);
  return usage;
}

void import_files(const ImportFiles& files, const ImportRequest& request) {
  if (files.model().empty()) {
    throw UserError(
        "'{}' has no model.bin, so it is neither a CTranslate2 model nor an Argos package, and no config.json as "
        "Hugging Face's models have. Convert it with one of CTranslate2's converters first.",
        request.input.string());
  }
  ct2::Reader file(files.model());
  const Json epsilon = files.json("config.json").value("layer_norm_epsilon", Json());
  const ImportedShape shape =
      read_imported_shape(file, epsilon.is_null() ? std::nullopt : std::optional(epsilon.get<double>()));
  ImportedSettings settings = read_settings(files, file, shape);
  const auto tokens_of_side = [&](const char* side, const std::string& table) {
    return files.tokens(side, file.shape(table)[0], settings.special.unknown);
  };
  const std::vector<std::string> source_tokens = tokens_of_side("source", shape.source_table);
  const auto converted = ConvertedModel::recognize(files, shape.config, source_tokens);
  if (converted && settings.source_controls == SequenceControls())
    settings.source_controls = converted->source_controls();
  if (!converted) warn_of_missing_end(settings, source_tokens);
  const auto vocabulary_of = [&](const std::vector<std::string>& tokens) {
    return ImportedVocabulary(converted ? with_our_padding(tokens, settings.special) : tokens, settings.special);
  };
  const ImportedVocabulary source = vocabulary_of(source_tokens);
  const ImportedVocabulary target = vocabulary_of(tokens_of_side("target", "decoder/embeddings/weight"));
  TextPipeline pipeline = imported_pipeline(files, converted, source.vocabulary, target.vocabulary);
  pipeline.source_controls = settings.source_controls;
  ModelUsage usage = imported_usage(files, pipeline, settings.source_prefix);
  if (converted) converted->describe(usage);
  usage.list_languages();
  const TokenTables tables(file, shape, settings, source, target);
  ModelSpec model = shape.config;
  model.share_embeddings = tables.sharing();
  if (converted) ConvertedModel::restore_positions(file, source_tokens, model);
  write_imported_model(request.output_dir, model, pipeline, usage, [&](const Path& weights) {
    write_imported_weights(file, model, pipeline.vocabulary(), tables, shape.output_scale, weights);
  });
  hf::describe_import(model, usage);
}

// `adapter` may be empty, or the input itself.
hf::ModelSource find_hugging_face_model(const ImportRequest& request, const Path& adapter) {
  if (!request.source_tokenizer.empty() || !request.target_tokenizer.empty())
    throw UserError(
        "a Hugging Face model brings its own tokenizer. Leave out --source_tokenizer and --target_tokenizer.");
  hf::ModelSource source = !request.hub_name.empty()  ? hf::fetch_model(request.hub_name, request.revision)
                           : adapter == request.input ? hf::ModelSource{hf::PeftAdapter(adapter).find_base()}
                                                      : hf::ModelSource{request.input};
  if (!adapter.empty() && !source.adapter.empty())
    throw UserError("'{}' is an adapter itself. Leave out --adapter, or name its model.", request.hub_name);
  if (!adapter.empty()) source.adapter = adapter;
  if (!is_hugging_face_folder(source.folder))
    throw UserError(
        "an adapter goes with a Hugging Face model, and '{}' is none. Name the model that it was trained on.",
        source.folder.string());
  return source;
}

}  // namespace

void import_model(const ImportRequest& request) {
  require_no_checkpoints(request.output_dir);
  try {
    if (!request.adapter.empty() && !is_adapter_folder(request.adapter))
      throw UserError("--adapter '{}' has no adapter_config.json. Name the folder that PEFT saved.",
                      request.adapter.string());
    const Path adapter = request.adapter.empty() && !request.input.empty() && is_adapter_folder(request.input)
                             ? request.input
                             : request.adapter;
    if (!request.hub_name.empty() || is_hugging_face_folder(request.input) || !adapter.empty())
      return hf::import_folder(find_hugging_face_model(request, adapter), request.output_dir);
    import_files(ImportFiles(request, request.output_dir / ".import-partial"), request);
  } catch (const Json::exception& error) {
    throw UserError("a JSON file of '{}' is damaged ({}). Download or convert the model again.",
                    request.input.string() + request.hub_name, error.what());
  }
}

}  // namespace nmt
