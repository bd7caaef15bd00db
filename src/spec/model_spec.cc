#include "spec/model_spec.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/yaml.h"
#include "base/yaml_section.h"

namespace nmt {
namespace {

constexpr int64_t kMaxLayers = 1000;
constexpr int64_t kMaxWidth = 1 << 20;

constexpr std::array<std::string_view, 7> kOtherModelTypes = {
    "GPT2Small", "ListenAttendSpell", "LstmCnnCrfTagger", "LuongAttention", "NMTBigV1", "NMTMediumV1", "NMTSmallV1"};

std::map<std::string, ModelSpec, std::less<>> presets() {
  const StackSpec tiny{.num_layers = 2, .num_units = 64, .num_heads = 2, .ffn_inner_dim = 64};
  const StackSpec big{.num_units = 1024, .num_heads = 16, .ffn_inner_dim = 4096};
  const std::map<std::string, ModelSpec> sizes = {
      {"Transformer", {}}, {"TransformerBase", {}}, {"TransformerBig", {big, big}}, {"TransformerTiny", {tiny, tiny}}};
  std::map<std::string, ModelSpec, std::less<>> all;
  for (const auto& [name, size] : sizes) {
    all[name] = size;
    (all[name + "SharedEmbeddings"] = size).share_embeddings = EmbeddingSharing::kAll;
    (all[name + "Relative"] = size).set_both(&StackSpec::maximum_relative_position, 20);
  }
  ModelSpec scaling{big, big};
  scaling.share_embeddings = EmbeddingSharing::kAuto;
  scaling.set_both(&StackSpec::pre_norm, false);
  scaling.output_layer_bias = false;
  scaling.ffn_dropout = 0;
  (all["ScalingNmtEnDe"] = scaling).dropout = 0.3;
  (all["ScalingNmtEnFr"] = scaling).attention_dropout = 0;
  return all;
}

// The section with every key filled in.
YAML::Node describe(const ModelSpec& model) {
  Section section{YAML::Node(), "model"};
  read_model_section(section, model);
  return section.in_force();
}

}  // namespace

ModelSpec model_preset(std::string_view model_type) {
  static const std::map<std::string, ModelSpec, std::less<>> kPresets = presets();
  if (const auto found = kPresets.find(model_type); found != kPresets.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const auto& preset : kPresets) names.push_back(preset.first);
  if (std::ranges::count(kOtherModelTypes, model_type) > 0) {
    throw UserError(
        "--model_type {} is not supported: nmt-train trains only Transformers that translate. The choices are {}.",
        model_type, fmt::join(names, ", "));
  }
  throw UserError("there is no --model_type '{}'.{} The choices are {}.", model_type, did_you_mean(model_type, names),
                  fmt::join(names, ", "));
}

ModelSpec read_model_section(Section section, ModelSpec base) {
  const auto layers =
      section.integers("num_layers", {base.encoder.num_layers, base.decoder.num_layers}, {1, kMaxLayers});
  if (layers.empty() || layers.size() > 2) section.refuse("num_layers", "a number, or [encoder, decoder]");
  StackSpec& stack = base.encoder;
  section.read("num_units", stack.num_units, {4, kMaxWidth});
  section.read("num_heads", stack.num_heads, {1, kMaxWidth});
  section.read("ffn_inner_dim", stack.ffn_inner_dim, {1, kMaxWidth});
  section.read_choice("ffn_activation", stack.ffn_activation, {"relu", "gelu", "swish"});
  section.read_choice("share_embeddings", base.share_embeddings,
                      {"none", "source_target_input", "target", "all", "auto"});
  section.read("pre_norm", stack.pre_norm);
  section.read("maximum_relative_position", stack.maximum_relative_position, {0, 1024});
  section.read("output_layer_bias", base.output_layer_bias);
  section.read("position_table", stack.position_table, {0, kMaxWidth});
  base.decoder = stack;
  base.encoder.num_layers = layers.front();
  base.decoder.num_layers = layers.back();
  section.read("dropout", base.dropout, kProbability);
  section.read("attention_dropout", base.attention_dropout, kProbability);
  section.read("ffn_dropout", base.ffn_dropout, kProbability);
  section.refuse_unknown_keys();
  if (stack.num_units % 2 != 0 || stack.num_units % stack.num_heads != 0) {
    throw UserError("model.num_units ({}) must be even and a multiple of model.num_heads ({}). Change one of them.",
                    stack.num_units, stack.num_heads);
  }
  return base;
}

std::string model_to_yaml(const ModelSpec& model) { return to_yaml(describe(model)); }

ModelSpec model_from_yaml(const std::string& yaml, const ModelSpec& base) {
  return read_model_section(Section(parse_yaml(yaml, "the model's description"), "model"), base);
}

void require_same_shape(const ModelSpec& wanted, const ModelSpec& trained, std::string_view checkpoint) {
  const YAML::Node stored = describe(trained);
  for (const auto& entry : describe(wanted)) {
    const std::string& key = entry.first.Scalar();
    if (key.ends_with("dropout") || YAML::Dump(entry.second) == YAML::Dump(stored[key])) continue;
    throw UserError(
        "model.{} is {}, but '{}' was trained with {}. Set it back (--model_type sets it too), or choose a new "
        "model_dir for a new model.",
        key, YAML::Dump(entry.second), checkpoint, YAML::Dump(stored[key]));
  }
}

}  // namespace nmt
