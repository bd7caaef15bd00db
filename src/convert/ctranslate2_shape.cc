#include "convert/ctranslate2_shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "convert/ctranslate2_names.h"

namespace nmt {
namespace {

// Those that are read, or that make no difference to the output. Any other must be 0.
const std::set<std::string> kKnownSettings = {
    "activation",      "alignment_heads", "alignment_layer",  "embeddings_merge",          "multiply_by_sqrt_depth",
    "num_heads",       "pre_norm",        "scale_embeddings", "start_from_zero_embedding", "with_relative_position",
    "with_source_bos", "with_source_eos", "with_target_bos"};

// By a part of an array's name.
const std::map<std::string, std::string> kFeatureNames = {
    {"alibi", "ALiBi positions"},
    {"embeddings_1", "source features"},
    {"layernorm_embedding", "a norm on the embeddings"},
    {"linear_0_noact", "gated feed-forward layers"},
    {"multi_query", "multi-query attention"},
    {"num_heads_kv", "grouped-query attention"},
    {"relative_attention", "T5's relative attention bias"},
    {"rotary", "rotary positions"},
    {"user_decoder_start", "a decoder start token that each request gives"},
    {"weight_zero", "4-bit weights"}};

[[noreturn]] void refuse_feature(std::string_view feature) {
  throw UserError("this model can't be imported: it has {}, which nmt-train's Transformer lacks. Choose another model.",
                  feature);
}

int64_t setting_of_both(ct2::Reader& file, const std::string& name, double fallback) {
  const double value = read_setting(file, "encoder", name).value_or(fallback);
  if (read_setting(file, "decoder", name).value_or(fallback) != value)
    refuse_feature(fmt::format("a different {} on each side", name));
  return std::llround(std::clamp(value, -1e9, 1e9));
}

FfnActivation read_activation(ct2::Reader& file) {
  constexpr int64_t kTanhGelu = 1;
  const int64_t number = setting_of_both(file, "activation", 0);
  if (number == kTanhGelu) {
    log::warning(
        "this model's GELU is the tanh approximation, and runs as the exact one. Its scores will differ slightly.");
    return FfnActivation::kGelu;
  }
  const auto* found = std::ranges::find(kCtranslate2Activations, number);
  if (found == kCtranslate2Activations.end()) refuse_feature("an activation other than ReLU, GELU and Swish");
  return static_cast<FfnActivation>(found - kCtranslate2Activations.begin());
}

// The setting is a flag for the root of the width, or the factor itself.
float read_scale(ct2::Reader& file, const std::string& side, int64_t width) {
  const double ours = std::sqrt(static_cast<double>(width));
  const std::string name = side + "/scale_embeddings";
  double theirs = read_setting(file, side, "scale_embeddings")
                      .value_or(read_setting(file, side, "embeddings/multiply_by_sqrt_depth").value_or(1));
  if (!file.has(name) || file.type(name) == ct2::Type::kInt8) theirs = theirs != 0 ? ours : 1;
  return std::abs(theirs / ours - 1) < 1e-3 ? 1 : static_cast<float>(theirs / ours);  // float16 rounds the root.
}

int64_t count_layers(const ct2::Reader& file, const std::string& side) {
  int64_t layers = 0;
  while (file.has(fmt::format("{}/layer_{}/ffn/linear_0/weight", side, layers))) ++layers;
  if (layers == 0) file.refuse(fmt::format("it has no {} layers", side));
  return layers;
}

int64_t rows_if_present(const ct2::Reader& file, const std::string& name) {
  return file.has(name) && !file.shape(name).empty() ? file.shape(name).front() : 0;
}

void refuse_other_features(ct2::Reader& file, const ImportedShape& shape) {
  const auto known = ctranslate2_names(shape.config, {});
  std::set<std::string> features;
  for (const std::string& name : file.names()) {
    const std::string last = name.substr(name.rfind('/') + 1);
    if (known.contains(name) || name == shape.source_table || last == "weight_scale") continue;
    if (name == "unk_token" || name == "bos_token" || name == "eos_token") continue;
    if (last == "encodings" && shape.config.encoder.maximum_relative_position > 0)
      continue;  // CTranslate2 ignores it too.
    if (file.shape(name).empty() && (kKnownSettings.contains(last) || file.read(name).front() == 0)) continue;
    const auto feature = std::ranges::find_if(
        kFeatureNames, [&](const auto& each) { return name.find(each.first) != std::string::npos; });
    if (features.size() < 5)
      features.insert(feature != kFeatureNames.end() ? feature->second : fmt::format("'{}'", name));
  }
  if (file.has("encoder/layer_0/ffn/layer_norm/gamma") && !file.has("encoder/layer_0/ffn/layer_norm/beta"))
    features.insert("RMS norms");
  if (!features.empty()) refuse_feature(fmt::format("{}", fmt::join(features, ", ")));
}

}  // namespace

std::optional<double> read_setting(ct2::Reader& file, const std::string& side, const std::string& name) {
  for (const std::string& full : {fmt::format("{}/{}", side, name), name}) {
    if (file.has(full) && file.shape(full).empty()) return file.read(full).front();
  }
  return std::nullopt;
}

ImportedShape read_imported_shape(ct2::Reader& file) {
  if (file.spec() != ct2::kSpec && file.spec() != "TransformerBase" && file.spec() != "TransformerBig")
    throw UserError("this is a {} model. Only an encoder-decoder Transformer for text can be imported.", file.spec());
  ImportedShape shape{.source_table = file.has("encoder/embeddings/weight") ? "encoder/embeddings/weight"
                                                                            : "encoder/embeddings_0/weight"};
  for (const std::string& table : {shape.source_table, std::string("decoder/embeddings/weight")}) {
    if (file.shape(table).size() != 2) file.refuse("its embeddings are not a table");
  }
  StackSpec config{.num_layers = count_layers(file, "encoder")};
  config.num_units = file.shape("decoder/embeddings/weight")[1];
  config.num_heads = setting_of_both(file, "num_heads", file.spec() == "TransformerBig" ? 16 : 8);
  if (config.num_heads < 1) file.refuse("it has no attention heads");
  config.ffn_inner_dim = rows_if_present(file, "encoder/layer_0/ffn/linear_0/weight");
  if (config.ffn_inner_dim != rows_if_present(file, "decoder/layer_0/ffn/linear_0/weight"))
    refuse_feature("a different feed-forward width on each side");
  config.ffn_activation = read_activation(file);
  config.pre_norm = setting_of_both(file, "pre_norm", 1) != 0;
  config.maximum_relative_position = rows_if_present(file, "encoder/layer_0/self_attention/relative_position_keys") / 2;
  if (config.maximum_relative_position == 0)
    config.position_table = rows_if_present(file, "encoder/position_encodings/encodings");
  shape.config = {config, config};
  shape.config.decoder.num_layers = count_layers(file, "decoder");
  refuse_other_features(file, shape);
  shape.config = model_from_yaml(model_to_yaml(shape.config));  // Checks the bounds.
  shape.source_scale = read_scale(file, "encoder", config.num_units);
  shape.target_scale = read_scale(file, "decoder", config.num_units);
  shape.starts_from_zero = read_setting(file, "decoder", "start_from_zero_embedding").value_or(0) != 0;
  return shape;
}

}  // namespace nmt
