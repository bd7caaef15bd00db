#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace nmt {

// kAuto becomes kAll or kTarget once the vocabularies are known.
enum class EmbeddingSharing : uint8_t { kNone, kSourceTargetInput, kTarget, kAll, kAuto };

constexpr EmbeddingSharing sharing_of(bool shares_input, bool shares_output) {
  if (shares_output) return shares_input ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
  return shares_input ? EmbeddingSharing::kSourceTargetInput : EmbeddingSharing::kNone;
}
enum class FfnActivation : uint8_t { kRelu, kGelu, kSwish, kGeluTanh };
enum class NormKind : uint8_t { kLayer, kRms };
enum class PositionKind : uint8_t { kSinusoids, kRotary, kBuckets };

constexpr int64_t kHighestLoraRank = 1024;

// In the order of kSpecialTokens.
enum class StartToken : uint8_t { kPad, kBos, kEos, kUnknown };

enum class Side : uint8_t { kSource, kTarget };
inline constexpr std::array kSides = {Side::kSource, Side::kTarget};

inline std::string stack_name(Side side) { return side == Side::kSource ? "encoder" : "decoder"; }

// The shape of the encoder or the decoder.
struct StackSpec {
  int64_t num_layers = 6;
  int64_t num_units = 512;
  int64_t num_heads = 8;
  int64_t ffn_inner_dim = 2048;
  FfnActivation ffn_activation = FfnActivation::kRelu;
  bool pre_norm = true;
  int64_t maximum_relative_position = 0;  // Above 0, relative positions replace the sinusoids.
  int64_t position_table = 0;  // Above 0, the rows of an imported, constant table that replaces the sinusoids.
  int64_t head_dim = 0;        // 0: the heads share num_units.
  NormKind norm = NormKind::kLayer;
  bool ffn_gated = false;
  PositionKind positions = PositionKind::kSinusoids;
  double rotary_base = 10000;
  bool rotary_interleave = false;  // Whether a pair is two neighbours, rather than columns half a head apart.
  int64_t position_buckets = 32;
  int64_t bucket_max_distance = 128;
  bool mha_bias = true;
  bool ffn_bias = true;
  bool scale_attention_scores = true;  // By 1 / sqrt(head depth).
  bool scale_embeddings = true;        // By sqrt(num_units).

  int64_t head_depth() const { return head_dim > 0 ? head_dim : num_units / num_heads; }
  int64_t attention_width() const { return num_heads * head_depth(); }
  // Rotary positions turn each pair of a head's columns by this angle for each token.
  double rotary_frequency(int64_t pair) const {
    return std::pow(rotary_base, -2 * static_cast<double>(pair) / static_cast<double>(head_depth()));
  }
  std::array<int64_t, 2> rotary_columns(int64_t pair) const {
    return rotary_interleave ? std::array{2 * pair, 2 * pair + 1} : std::array{pair, head_depth() / 2 + pair};
  }
  bool adds_sinusoids() const {
    return positions == PositionKind::kSinusoids && maximum_relative_position == 0 && position_table == 0;
  }
  bool operator==(const StackSpec&) const = default;
};

// The matrices of a layer, in self-attention and cross-attention alike.
enum class LoraTarget : uint8_t { kQuery, kKey, kValue, kAttentionOutput, kFfnInput, kFfnOutput };

// Hu et al. (2021): each target W stays as it is, and W + scale * B * A takes its place.
struct LoraSpec {
  int64_t rank = 0;  // 0: the model has no adapters.
  double alpha = 0;
  double dropout = 0;
  std::set<LoraTarget> targets;
  std::optional<std::array<int64_t, 2>> new_tokens;  // By side: so many tokens before <unk> have rows that train.

  float scale() const { return static_cast<float>(alpha / static_cast<double>(rank)); }
  bool operator==(const LoraSpec&) const = default;
};

// The defaults are the preset "Transformer".
struct ModelSpec {
  StackSpec encoder;
  StackSpec decoder;
  EmbeddingSharing share_embeddings = EmbeddingSharing::kNone;
  bool output_layer_bias = true;
  bool scale_outputs = false;  // The decoder's final states, by 1 / sqrt(num_units).
  StartToken decoder_start_token = StartToken::kBos;
  double norm_epsilon = 1e-5;
  double dropout = 0.1;
  double attention_dropout = 0.1;
  double ffn_dropout = 0.1;
  LoraSpec lora;

  bool has_lora() const { return lora.rank > 0; }
  ModelSpec without_lora() const {
    ModelSpec base = *this;
    base.lora = {};
    return base;
  }

  const StackSpec& stack(Side side) const { return side == Side::kSource ? encoder : decoder; }
  StackSpec& stack(Side side) { return side == Side::kSource ? encoder : decoder; }

  template <typename T>
  void set_both(T StackSpec::* key, std::type_identity_t<T> value) {
    encoder.*key = decoder.*key = value;
  }

  bool shares_input_embeddings() const {
    return share_embeddings == EmbeddingSharing::kSourceTargetInput || share_embeddings == EmbeddingSharing::kAll;
  }
  bool shares_output_embeddings() const {
    return share_embeddings == EmbeddingSharing::kTarget || share_embeddings == EmbeddingSharing::kAll;
  }
  bool operator==(const ModelSpec&) const = default;
};

struct VocabularySizes {
  int64_t source = 0;
  int64_t target = 0;
};

ModelSpec model_preset(std::string_view model_type);

// The `model` section as YAML, which is how checkpoints store it. The keys that checkpoint format 1 lacks are left out
// while they have their defaults. Parsing starts from `base`.
std::string model_to_yaml(const ModelSpec& model);
ModelSpec model_from_yaml(const std::string& yaml, const ModelSpec& base = {});

// Each key but the dropouts and `lora` in which the two differ, with their values as YAML.
struct ShapeDifference {
  std::string key;
  std::string first;
  std::string second;
};
std::vector<ShapeDifference> shape_differences(const ModelSpec& first, const ModelSpec& second);

// Refuses, by key, a change to anything that the trained weights depend on. Dropout may change.
void require_same_shape(const ModelSpec& wanted, const ModelSpec& trained, std::string_view checkpoint);

// The same for the adapters.
void require_same_lora(const ModelSpec& wanted, const ModelSpec& trained, std::string_view checkpoint);

class Section;
ModelSpec read_model_section(Section section, ModelSpec base);

}  // namespace nmt
