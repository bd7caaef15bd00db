#include "convert/ctranslate2_shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "convert/ctranslate2_names.h"
#include "convert/ctranslate2_settings.h"

namespace nmt {
namespace {

// Besides those of stack_settings(): those that are read elsewhere, or that make no difference. Any other must be 0.
const std::set<std::string> kOtherSettings = {"alignment_heads",        "alignment_layer", "embeddings_merge",
                                              "multiply_by_sqrt_depth", "scale_outputs",   "start_from_zero_embedding",
                                              "with_relative_position", "with_source_bos", "with_source_eos",
                                              "with_target_bos"};

// By a part of an array's name.
const std::map<std::string, std::string> kFeatureNames = {
    {"activation", "an activation other than ReLU, GELU and Swish"},
    {"alibi", "ALiBi positions"},
    {"embeddings_1", "source features"},
    {"layernorm_embedding", "a norm on the embeddings"},
    {"multi_query", "multi-query attention"},
    {"num_heads_kv", "grouped-query attention"},
    {"queries_scale", "an unusual scale on its attention scores"},
    {"rotary_dim", "rotary positions on only part of each head"},
    {"rotary_scaling", "scaled rotary positions"},
    {"user_decoder_start", "a decoder start token that each request gives"},
    {"weight_zero", "4-bit weights"}};

std::string feature_of(const std::string& name) {
  const auto feature =
      std::ranges::find_if(kFeatureNames, [&](const auto& each) { return name.find(each.first) != std::string::npos; });
  return feature != kFeatureNames.end() ? feature->second : fmt::format("'{}'", name);
}

[[noreturn]] void refuse_feature(std::string_view feature) {
  throw UserError("this model can't be imported: it has {}, which nmt-train's Transformer lacks. Choose another model.",
                  feature);
}

std::optional<double> read_scalar(ct2::Reader& file, const std::string& name) {
  return file.has(name) && file.shape(name).empty() ? std::optional<double>(file.read(name).front()) : std::nullopt;
}

void apply_setting(ct2::Reader& file, const ct2::Setting& setting, Side side, StackSpec& stack) {
  const std::vector<std::string> names = setting.names(stack, side);
  const auto value = setting.scope == ct2::Scope::kStack ? read_setting(file, stack_name(side), setting.name)
                                                         : read_scalar(file, names.front());
  if (!setting.set(stack, value)) refuse_feature(feature_of(setting.name));
  for (size_t i = 1; i < names.size(); ++i) {
    if (read_scalar(file, names[i]) != value) refuse_feature(fmt::format("attentions that differ in {}", setting.name));
  }
}

// The setting is a flag for the root of the width, or the factor itself. Returns what the table must be multiplied by.
float read_embedding_scale(ct2::Reader& file, const std::string& side, StackSpec& stack) {
  const double root = std::sqrt(static_cast<double>(stack.num_units));
  const std::string name = side + "/scale_embeddings";
  double theirs = read_setting(file, side, "scale_embeddings")
                      .value_or(read_setting(file, side, "embeddings/multiply_by_sqrt_depth").value_or(1));
  if (!file.has(name) || file.type(name) == ct2::Type::kInt8) theirs = theirs != 0 ? root : 1;
  stack.scale_embeddings = theirs != 1;
  return theirs == 1 || std::abs(theirs / root - 1) < 1e-3 ? 1 : static_cast<float>(theirs / root);  // float16 rounds.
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

bool has_a_bias(const ct2::Reader& file, const std::string& side, std::string_view sublayer) {
  return std::ranges::any_of(file.names(), [&](const std::string& name) {
    return name.starts_with(side) && name.find(sublayer) != std::string::npos && name.ends_with("/bias");
  });
}

StackSpec read_stack(ct2::Reader& file, Side side, const std::string& table) {
  if (file.shape(table).size() != 2) file.refuse("its embeddings are not a table");
  const std::string name = stack_name(side);
  const std::string layer = name + "/layer_0/";
  StackSpec stack{
      .num_layers = count_layers(file, name),
      .num_units = file.shape(table)[1],
      .num_heads = file.spec() == "TransformerBig" ? 16 : 8,
      .ffn_inner_dim = rows_if_present(file, layer + "ffn/linear_0/weight"),
      .maximum_relative_position = rows_if_present(file, layer + "self_attention/relative_position_keys") / 2,
      .norm = file.has(layer + "ffn/layer_norm/beta") ? NormKind::kLayer : NormKind::kRms,
      .ffn_gated = file.has(layer + "ffn/linear_0_noact/weight"),
      .mha_bias = has_a_bias(file, name, "attention/"),
      .ffn_bias = has_a_bias(file, name, "/ffn/")};
  for (const ct2::Setting& setting : ct2::stack_settings()) {
    if (setting.scope == ct2::Scope::kStack) apply_setting(file, setting, side, stack);
  }
  if (stack.num_heads < 1) file.refuse("it has no attention heads");
  const int64_t attention_width = file.shape(layer + "self_attention/linear_1/weight").empty()
                                      ? 0
                                      : file.shape(layer + "self_attention/linear_1/weight").back();
  if (attention_width != stack.num_units) stack.head_dim = attention_width / stack.num_heads;
  for (const ct2::Setting& setting : ct2::stack_settings()) {
    if (setting.scope != ct2::Scope::kStack) apply_setting(file, setting, side, stack);
  }
  if (stack.positions == PositionKind::kBuckets)
    stack.position_buckets = rows_if_present(file, layer + "self_attention/relative_attention_bias");
  if (stack.adds_sinusoids()) stack.position_table = rows_if_present(file, name + "/position_encodings/encodings");
  return stack;
}

bool is_known_setting(const std::string& name) {
  return kOtherSettings.contains(name) ||
         std::ranges::any_of(ct2::stack_settings(), [&](const ct2::Setting& setting) { return name == setting.name; });
}

void refuse_other_features(ct2::Reader& file, const ImportedShape& shape) {
  const auto known = ctranslate2_names(shape.config, {});
  std::set<std::string> features;
  for (const std::string& name : file.names()) {
    const std::string last = name.substr(name.rfind('/') + 1);
    if (known.contains(name) || name == shape.source_table || last == "weight_scale") continue;
    if (name == "unk_token" || name == "bos_token" || name == "eos_token") continue;
    if (last == "encodings") continue;  // Attention sees the positions, so CTranslate2 ignores this table too.
    if (file.shape(name).empty() && (is_known_setting(last) || file.read(name).front() == 0)) continue;
    if (features.size() < 5) features.insert(feature_of(name));
  }
  if (!features.empty()) refuse_feature(fmt::format("{}", fmt::join(features, ", ")));
}

// CTranslate2's default depends on the kind of norm.
double default_epsilon(const ModelSpec& model) {
  if (model.encoder.norm != model.decoder.norm) refuse_feature("a different epsilon in each side's norms");
  return model.encoder.norm == NormKind::kRms ? 1e-6 : 1e-5;
}

}  // namespace

std::optional<double> read_setting(ct2::Reader& file, const std::string& side, const std::string& name) {
  const auto own = read_scalar(file, fmt::format("{}/{}", side, name));
  return own ? own : read_scalar(file, name);
}

ImportedShape read_imported_shape(ct2::Reader& file, std::optional<double> epsilon) {
  if (file.spec() != ct2::kSpec && file.spec() != "TransformerBase" && file.spec() != "TransformerBig")
    throw UserError("this is a {} model. Only an encoder-decoder Transformer for text can be imported.", file.spec());
  ImportedShape shape{.source_table = file.has("encoder/embeddings/weight") ? "encoder/embeddings/weight"
                                                                            : "encoder/embeddings_0/weight"};
  ModelSpec& model = shape.config;
  model.encoder = read_stack(file, Side::kSource, shape.source_table);
  model.decoder = read_stack(file, Side::kTarget, "decoder/embeddings/weight");
  model.norm_epsilon = epsilon ? *epsilon : default_epsilon(model);
  refuse_other_features(file, shape);
  shape.source_scale = read_embedding_scale(file, "encoder", model.encoder);
  shape.target_scale = read_embedding_scale(file, "decoder", model.decoder);
  shape.output_scale = static_cast<float>(read_scalar(file, "decoder/scale_outputs").value_or(1));
  model = model_from_yaml(model_to_yaml(model));  // Checks the bounds.
  shape.starts_from_zero = read_setting(file, "decoder", "start_from_zero_embedding").value_or(0) != 0;
  return shape;
}

}  // namespace nmt
