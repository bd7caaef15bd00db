#include "convert/huggingface/export.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/saved_model.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/model_card.h"

namespace nmt::hf {
namespace {

// Writes their tensors from ours.
class WeightExporter {
 public:
  WeightExporter(SavedWeights weights, const ModelSpec& model, const TextCodec& codec,
                 const ExportedTokenizer& tokenizer, Family family)
      : weights_(std::move(weights)), model_(model), tokenizer_(tokenizer), family_(family) {
    for (const TensorSpec& tensor : tensors_of(model, codec.vocabulary())) tensors_[tensor.name] = tensor;
    bias_ = read(kOutputLayerGroup + "/bias");
    const bool has_bias =
        std::ranges::any_of(tokenizer.order(Side::kTarget), [&](TokenId id) { return bias_[id] != 0; });
    if (has_bias && family == Family::kT5)
      throw UserError("this model has an output bias, which T5 can't hold. Export as ctranslate2.");
    // M2M100 has one number of rows for both sides, and the spare ones of the target must be ruled out.
    folds_bias_ =
        family == Family::kM2m100 && (has_bias || rows(Side::kTarget) > std::ssize(tokenizer.order(Side::kTarget)));
  }

  int64_t rows(Side side) const {
    const auto size = [&](Side each) { return std::ssize(tokenizer_.order(each)); };
    return family_ == Family::kMarian ? size(side) : std::max(size(Side::kSource), size(Side::kTarget));
  }

  bool ties_output() const {
    return model_.shares_output_embeddings() && !folds_bias_ &&
           (model_.shares_input_embeddings() || family_ == Family::kMarian);
  }

  void write(const Path& path) {
    const TableNames names(family_);
    const int64_t width = model_.decoder.num_units;
    const auto add_table = [&](const std::string& name, const std::string& group, Side side) {
      add({name, {rows(side), width}}, [=, this] { return reordered(read(group + "/weight"), side, width); });
    };
    const bool is_all_tied = model_.shares_input_embeddings() && (ties_output() || family_ == Family::kT5);
    if (model_.shares_input_embeddings() || family_ == Family::kM2m100)
      add_table(names.shared, embedding_group(model_, Side::kSource), Side::kSource);
    for (const Side side : kSides) {
      if (!is_all_tied)
        add_table(side == Side::kSource ? names.source : names.target, embedding_group(model_, side), side);
    }
    if (folds_bias_) add({names.output, {rows(Side::kTarget), width}}, [this] { return folded_output_layer(); });
    if (!folds_bias_ && !ties_output()) add_table(names.output, output_weight_group(model_), Side::kTarget);
    if (family_ == Family::kMarian)
      add({names.output_bias, {1, rows(Side::kTarget)}}, [this] { return reordered(bias_, Side::kTarget, 1); });
    for (const auto& entry : tensors_) add_layer(entry.second);
    SafetensorsWriter writer(path, arrays_, {{"format", "pt"}});
    for (const auto& make : makers_) writer.append(make());
    writer.finish();
  }

 private:
  std::vector<float> read(const std::string& name) { return weights_.read({name, tensors_.at(name).shape}); }

  void add(ArrayInfo array, std::function<std::vector<float>()> make) {
    arrays_.push_back(std::move(array));
    makers_.push_back(std::move(make));
  }

  void add_layer(const TensorSpec& tensor) {
    if (tensor.is_constant) require_sinusoids(tensor);
    if (tensor.vocabulary || tensor.is_constant) return;
    const std::vector<std::string> parts = names_of(tensor, model_, family_);
    for (int64_t index = 0; index < std::ssize(parts); ++index) {
      ArrayInfo array{parts[index], tensor.shape};
      array.shape[0] /= std::ssize(parts);
      add(array, [this, &tensor, index, size = array.size()] {
        std::vector<float> values = read(tensor.name);
        if (folds_bias_ && tensor.group_name == "decoder/layer_norm") {
          const bool is_gain = tensor.name.ends_with("gamma");
          std::ranges::fill(values, is_gain ? 1 : 0);
          values[0] = is_gain ? 0 : 1;
        }
        return std::vector(values.begin() + index * size, values.begin() + (index + 1) * size);
      });
    }
  }

  // transformers computes them. The table may have been stored in float16.
  void require_sinusoids(const TensorSpec& tensor) {
    const auto is_near = [](float first, float second) { return std::abs(first - second) < 0.01F; };
    if (!std::ranges::equal(read(tensor.name),
                            sinusoid_table(family_, model_.decoder, tokenizer_.id_of(kPadId).value_or(0)), is_near))
      throw UserError("this model's position table is not that of Hugging Face's models. Export as ctranslate2.");
  }

  std::vector<float> reordered(const std::vector<float>& values, Side side, int64_t width) const {
    std::vector<float> theirs;
    theirs.reserve(rows(side) * width);
    for (const int64_t id : tokenizer_.order(side))
      theirs.insert(theirs.end(), values.begin() + id * width, values.begin() + (id + 1) * width);
    theirs.resize(rows(side) * width);
    return theirs;
  }

  // M2M100 has no output bias. But the last norm's units sum to zero before its gain, so the first one follows from
  // the others. That unit becomes a constant 1 instead, and its column of the output layer is the bias.
  std::vector<float> folded_output_layer() {
    const int64_t width = model_.decoder.num_units;
    const std::vector<float> gain = read("decoder/layer_norm/gamma");
    const std::vector<float> shift = read("decoder/layer_norm/beta");
    std::vector<float> table = reordered(read(output_weight_group(model_) + "/weight"), Side::kTarget, width);
    const TokenIds& order = tokenizer_.order(Side::kTarget);
    for (int64_t id = 0; id < rows(Side::kTarget); ++id) {
      const std::span row = std::span(table).subspan(id * width, width);
      const double bias = std::inner_product(row.begin(), row.end(), shift.begin(),
                                             id < std::ssize(order) ? double{bias_[order[id]]} : -1e4);
      for (int64_t i = 1; i < width; ++i) row[i] = row[i] * gain[i] - row[0] * gain[0];
      row[0] = static_cast<float>(bias);
    }
    return table;
  }

  SavedWeights weights_;
  const ModelSpec& model_;
  const ExportedTokenizer& tokenizer_;
  Family family_;
  std::map<std::string, TensorSpec> tensors_;
  std::vector<float> bias_;
  bool folds_bias_ = false;
  std::vector<ArrayInfo> arrays_;
  std::vector<std::function<std::vector<float>()>> makers_;  // One for each array.
};

Json token_settings(const ExportedTokenizer& tokenizer, const ModelSpec& model, const Vocabulary& target) {
  const TokenId start = model.decoder_start_token == StartToken::kUnknown
                            ? target.unknown_id()
                            : static_cast<TokenId>(model.decoder_start_token);
  Json ids;
  for (const auto& [key, token] : {std::pair{"pad_token_id", kPadId},
                                   {"bos_token_id", kBosId},
                                   {"eos_token_id", kEosId},
                                   {"decoder_start_token_id", start}}) {
    if (const auto id = tokenizer.id_of(token)) ids[key] = *id;
  }
  return ids;
}

Json generation_settings(Json settings, const ExportedTokenizer& tokenizer, const TextCodec& codec,
                         const ModelUsage& usage) {
  for (const char* key : {"pad_token_id", "bos_token_id"}) {
    if (settings.contains(key)) settings["bad_words_ids"].push_back({settings[key]});
  }
  settings["max_length"] = (usage.beam_width > 0 ? usage.maximum_decoding_length : 250) + 1;
  if (usage.minimum_decoding_length > 0) settings["min_length"] = usage.minimum_decoding_length + 1;
  if (usage.beam_width > 1)
    settings.update({{"num_beams", usage.beam_width}, {"length_penalty", usage.length_penalty}});
  if (const TokenIds prefix = codec.encode_prefix(codec.target, usage.target_prefix); prefix.size() == 1)
    settings["forced_bos_token_id"] = tokenizer.id_of(prefix.front()).value_or(0);
  return settings;
}

}  // namespace

// A family can hold the model if its configuration reads back the same.
std::string model_type_for(const ModelSpec& model, const Origin& origin) {
  std::string type = !origin.model_type.empty()                          ? origin.model_type
                     : model.decoder.positions == PositionKind::kBuckets ? "t5"
                     : model.decoder.pre_norm                            ? "m2m_100"
                                                                         : "marian";
  const Family family = family_of(type);
  ModelSpec held = spec_of(with_defaults(config_of(model, type)));
  held.decoder_start_token = model.decoder_start_token;
  held.share_embeddings = model.share_embeddings;
  if (family != Family::kT5) held.output_layer_bias = model.output_layer_bias;
  if (family == Family::kT5)  // It scales the outputs only of a tied table.
    held.share_embeddings = model.scale_outputs || model.shares_output_embeddings()
                                ? EmbeddingSharing::kAll
                                : EmbeddingSharing::kSourceTargetInput;
  if (family == Family::kT5 && !origin.model_type.empty() && model.shares_input_embeddings())
    held.share_embeddings = model.share_embeddings;
  std::vector<std::string> needs;
  for (const auto& [key, ours, theirs] : shape_differences(model, held)) {
    needs.push_back(key == "position_table" ? "its own positions, which only an imported model has"
                                            : fmt::format("model.{}: {} in place of {}", key, theirs, ours));
  }
  if (needs.empty()) return type;
  throw UserError("no model of Hugging Face has this shape. The nearest, {}, needs {}. Export as ctranslate2.", type,
                  fmt::join(needs, ", and "));
}

void check_export(const ModelSpec& model, const TextCodec& codec, const ModelUsage& usage) {
  model_type_for(model, usage.origin);
  const ExportedTokenizer tokenizer(codec, usage, model);
}

void write_folder(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder, SavedWeights::View view) {
  const TextCodec codec = read_codec(checkpoint.folder);
  const ModelSpec model = read_model_spec(checkpoint).without_lora();
  const std::string type = model_type_for(model, usage.origin);
  const Family family = family_of(type);
  const ExportedTokenizer tokenizer(codec, usage, model);
  WeightExporter weights(SavedWeights({&checkpoint, 1}, view), model, codec, tokenizer, family);
  weights.write(folder / "model.safetensors");
  tokenizer.write(folder);

  const Json tokens = token_settings(tokenizer, model, codec.target.vocabulary());
  Json config = config_of(model, type);
  config.update(tokens);
  config.update({{"vocab_size", weights.rows(Side::kSource)}, {"tokenizer_class", tokenizer.tokenizer_class()}});
  if (family != Family::kT5) config["tie_word_embeddings"] = weights.ties_output();
  if (family == Family::kMarian) {
    config.update({{"decoder_vocab_size", weights.rows(Side::kTarget)},
                   {"forced_eos_token_id", tokens.at("eos_token_id")},
                   {"share_encoder_decoder_embeddings", model.shares_input_embeddings()}});
  }
  for (const auto& [languages, prefix] : usage.origin.tasks) {
    const size_t space = std::min(languages.find(' '), languages.size());
    config["task_specific_params"]["translation_" + std::string(languages).replace(space, 1, "_to_")] = {
        {"prefix", prefix + " "}};
  }
  write_file(folder / "config.json", config.dump(2) + "\n");
  write_file(folder / "generation_config.json", generation_settings(tokens, tokenizer, codec, usage).dump(2) + "\n");
  write_model_card(checkpoint, codec, usage, "transformers",
                   example_for_transformers(codec, usage, tokenizer.adds_language()), folder);
  if (!usage.origin.tokenizer_class.empty() && tokenizer.tokenizer_class() != usage.origin.tokenizer_class) {
    log::info(
        "Note: the export has a {0}, since a {1} would split this model's text otherwise. Its model card shows how to "
        "use it.",
        tokenizer.tokenizer_class(), usage.origin.tokenizer_class);
  }
}

}  // namespace nmt::hf
