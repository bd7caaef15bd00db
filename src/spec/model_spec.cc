#include "spec/model_spec.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/yaml.h"
#include "base/yaml_section.h"
#include "spec/special_tokens.h"

namespace nmt {
namespace {

constexpr int64_t kMaxLayers = 1000;
constexpr int64_t kMaxWidth = 1 << 20;

// A checkpoint states these even where they have their defaults.
constexpr std::array<std::string_view, 13> kMainKeys = {
    "num_layers",        "num_units",        "num_heads", "ffn_inner_dim",
    "ffn_activation",    "share_embeddings", "pre_norm",  "maximum_relative_position",
    "output_layer_bias", "position_table",   "dropout",   "attention_dropout",
    "ffn_dropout"};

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

YAML::Node describe_briefly(const ModelSpec& model) {
  YAML::Node keys = describe(model);
  for (const auto& usual : describe({})) {
    const std::string& key = usual.first.Scalar();
    if (std::ranges::count(kMainKeys, key) == 0 && YAML::Dump(keys[key]) == YAML::Dump(usual.second)) keys.remove(key);
  }
  return keys;
}

// Reads the keys that hold one value for both stacks, or one for each.
class StackKeys {
 public:
  StackKeys(Section& section, ModelSpec& model) : section_(section), model_(model) {}

  template <typename T, typename... Limits>
  void read(const std::string& key, T StackSpec::* member, const Limits&... limits) {
    section_.read_pair(key, kExpected,
                       [&](size_t i) { section_.read(key, model_.stack(kSides.at(i)).*member, limits...); });
  }

  template <typename Enum>
  void read_choice(const std::string& key, Enum StackSpec::* member, const std::vector<std::string>& names) {
    section_.read_pair(key, kExpected,
                       [&](size_t i) { section_.read_choice(key, model_.stack(kSides.at(i)).*member, names); });
  }

 private:
  static constexpr std::string_view kExpected = "one value, or [encoder, decoder]";

  Section& section_;
  ModelSpec& model_;
};

void read_lora_targets(Section& section, std::set<LoraTarget>& targets) {
  const std::vector<std::string> all = {"query", "key", "value", "attention_output", "ffn_input", "ffn_output"};
  std::vector<std::string> names;
  for (size_t i = 0; i < all.size(); ++i) {
    if (targets.empty() || targets.contains(static_cast<LoraTarget>(i))) names.push_back(all[i]);
  }
  section.read("targets", names);
  const auto is_known = [&](const std::string& name) { return std::ranges::count(all, name) > 0; };
  if (names.empty() || !std::ranges::all_of(names, is_known))
    section.refuse("targets", fmt::format("taken from: {}", fmt::join(all, ", ")));
  targets.clear();
  for (const std::string& name : names)
    targets.insert(static_cast<LoraTarget>(std::ranges::find(all, name) - all.begin()));
  section.show_in_force("targets", fmt::format("[{}]", fmt::join(names, ", ")));
}

void read_lora(Section section, LoraSpec& lora) {
  if (lora.rank == 0) lora.rank = 16;
  section.read("rank", lora.rank, {1, kHighestLoraRank});
  if (lora.alpha == 0) lora.alpha = 2 * static_cast<double>(lora.rank);
  section.read("alpha", lora.alpha, {1e-6, 1e6});
  section.read("dropout", lora.dropout, kProbability);
  read_lora_targets(section, lora.targets);
  if (section.has("new_tokens") || lora.new_tokens) {
    const std::array<int64_t, 2> before = lora.new_tokens.value_or(std::array<int64_t, 2>());
    const auto counts = section.integers("new_tokens", {before[0], before[1]}, {0, 1e7});
    if (counts.empty() || counts.size() > 2) section.refuse("new_tokens", "a number, or [source, target]");
    lora.new_tokens = {counts.front(), counts.back()};
  } else {
    section.raw("new_tokens");
  }
  section.refuse_unknown_keys();
}

void check_stack(const StackSpec& stack) {
  if (stack.num_units % 2 != 0) throw UserError("model.num_units ({}) must be even. Change it.", stack.num_units);
  if (stack.head_dim == 0 && stack.num_units % stack.num_heads != 0) {
    throw UserError("model.num_units ({}) must be a multiple of model.num_heads ({}). Change one of them.",
                    stack.num_units, stack.num_heads);
  }
  if (stack.attention_width() > kMaxWidth)
    throw UserError("model.num_heads times model.head_dim is over {}. Lower one of them.", kMaxWidth);
  if (stack.positions != PositionKind::kSinusoids && stack.maximum_relative_position + stack.position_table > 0) {
    throw UserError(
        "model.positions and model.{0} both replace the sinusoids. Remove the first, or set model.{0} to 0.",
        stack.position_table > 0 ? "position_table" : "maximum_relative_position");
  }
  if (stack.positions == PositionKind::kRotary && stack.head_depth() % 2 != 0) {
    throw UserError(
        "rotary positions need heads of an even width, and these have {}. Change model.num_heads, or set "
        "model.head_dim.",
        stack.head_depth());
  }
  if (stack.bucket_max_distance <= stack.position_buckets / 2) {
    throw UserError(
        "model.bucket_max_distance ({}) must be more than half of model.position_buckets ({}). Change one "
        "of them.",
        stack.bucket_max_distance, stack.position_buckets);
  }
}

void check_model(const ModelSpec& model) {
  for (const Side side : kSides) check_stack(model.stack(side));
  const auto require_use = [&](const char* key, auto member, PositionKind kind, const char* kind_name) {
    const auto differs = [&](Side side) { return model.stack(side).*member != StackSpec().*member; };
    if (std::ranges::any_of(kSides, differs) && model.encoder.positions != kind && model.decoder.positions != kind)
      throw UserError("model.{} has no effect unless model.positions is {}. Set that, or remove it.", key, kind_name);
  };
  require_use("rotary_base", &StackSpec::rotary_base, PositionKind::kRotary, "rotary");
  require_use("rotary_interleave", &StackSpec::rotary_interleave, PositionKind::kRotary, "rotary");
  require_use("position_buckets", &StackSpec::position_buckets, PositionKind::kBuckets, "buckets");
  require_use("bucket_max_distance", &StackSpec::bucket_max_distance, PositionKind::kBuckets, "buckets");
  if (model.shares_input_embeddings() && model.encoder.num_units != model.decoder.num_units) {
    throw UserError(
        "model.share_embeddings gives the encoder and the decoder one table, but their model.num_units "
        "differ. Set it to 'target' or 'none'.");
  }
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
  base.encoder.num_layers = layers.front();
  base.decoder.num_layers = layers.back();
  StackKeys stacks(section, base);
  stacks.read("num_units", &StackSpec::num_units, Bounds{4, kMaxWidth});
  stacks.read("num_heads", &StackSpec::num_heads, Bounds{1, kMaxWidth});
  stacks.read("ffn_inner_dim", &StackSpec::ffn_inner_dim, Bounds{1, kMaxWidth});
  stacks.read_choice("ffn_activation", &StackSpec::ffn_activation, {"relu", "gelu", "swish", "gelu_tanh"});
  section.read_choice("share_embeddings", base.share_embeddings,
                      {"none", "source_target_input", "target", "all", "auto"});
  stacks.read("pre_norm", &StackSpec::pre_norm);
  stacks.read("maximum_relative_position", &StackSpec::maximum_relative_position, Bounds{0, 1024});
  section.read("output_layer_bias", base.output_layer_bias);
  stacks.read("position_table", &StackSpec::position_table, Bounds{0, kMaxWidth});
  stacks.read("head_dim", &StackSpec::head_dim, Bounds{0, kMaxWidth});
  stacks.read_choice("norm", &StackSpec::norm, {"layer", "rms"});
  section.read("norm_epsilon", base.norm_epsilon, {1e-20, 0.1});
  stacks.read("ffn_gated", &StackSpec::ffn_gated);
  stacks.read_choice("positions", &StackSpec::positions, {"sinusoids", "rotary", "buckets"});
  stacks.read("rotary_base", &StackSpec::rotary_base, Bounds{2, 1e12});
  stacks.read("rotary_interleave", &StackSpec::rotary_interleave);
  stacks.read("position_buckets", &StackSpec::position_buckets, Bounds{4, 1024});
  stacks.read("bucket_max_distance", &StackSpec::bucket_max_distance, Bounds{3, 8192});
  stacks.read("mha_bias", &StackSpec::mha_bias);
  stacks.read("ffn_bias", &StackSpec::ffn_bias);
  stacks.read("scale_attention_scores", &StackSpec::scale_attention_scores);
  stacks.read("scale_embeddings", &StackSpec::scale_embeddings);
  section.read("scale_outputs", base.scale_outputs);
  section.read_choice("decoder_start_token", base.decoder_start_token, {kSpecialTokens.begin(), kSpecialTokens.end()});
  section.read("dropout", base.dropout, kProbability);
  section.read("attention_dropout", base.attention_dropout, kProbability);
  section.read("ffn_dropout", base.ffn_dropout, kProbability);
  if (!section.raw("lora").IsNull() || base.has_lora()) read_lora(section.section("lora"), base.lora);
  section.refuse_unknown_keys();
  for (StackSpec* stack : {&base.encoder, &base.decoder}) {  // One shape has one description.
    if (stack->head_dim * stack->num_heads == stack->num_units) stack->head_dim = 0;
  }
  check_model(base);
  return base;
}

std::string model_to_yaml(const ModelSpec& model) { return to_yaml(describe_briefly(model)); }

ModelSpec model_from_yaml(const std::string& yaml, const ModelSpec& base) {
  return read_model_section(Section(parse_yaml(yaml, "the model's description"), "model"), base);
}

std::vector<ShapeDifference> shape_differences(const ModelSpec& first, const ModelSpec& second) {
  std::vector<ShapeDifference> differences;
  const YAML::Node others = describe(second.without_lora());
  for (const auto& entry : describe(first.without_lora())) {
    const std::string& key = entry.first.Scalar();
    const ShapeDifference values{key, YAML::Dump(entry.second), YAML::Dump(others[key])};
    if (!key.ends_with("dropout") && values.first != values.second) differences.push_back(values);
  }
  return differences;
}

void require_same_shape(const ModelSpec& wanted, const ModelSpec& trained, std::string_view checkpoint) {
  const auto differences = shape_differences(wanted, trained);
  if (differences.empty()) return;
  throw UserError(
      "model.{} is {}, but '{}' was trained with {}. Set it back (--model_type sets it too), or choose a new "
      "model_dir for a new model.",
      differences.front().key, differences.front().first, checkpoint, differences.front().second);
}

void require_same_lora(const ModelSpec& wanted, const ModelSpec& trained, std::string_view checkpoint) {
  LoraSpec own = wanted.lora;
  own.dropout = trained.lora.dropout;
  if (own == trained.lora) return;
  if (!trained.has_lora()) {
    throw UserError(
        "'{}' was trained without model.lora, so its run can't go on with it. Choose a new model_dir, and give that "
        "checkpoint as --checkpoint_path, without --continue_from_checkpoint.",
        checkpoint);
  }
  throw UserError(
      "model.lora differs from that of '{}', which has rank {} and alpha {}. Remove model.lora to go on with those "
      "adapters. For new ones, merge them with 'export --format checkpoint', and train from that export.",
      checkpoint, trained.lora.rank, trained.lora.alpha);
}

}  // namespace nmt
