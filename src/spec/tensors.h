#pragma once

#include <optional>
#include <vector>

#include "spec/model_spec.h"

// The tensors that a model has. Its modules, the converters and update_vocab all read this list.
namespace nmt {

struct Initializer {
  enum class Kind : uint8_t { kConstant, kUniform, kNormal };
  Kind kind = Kind::kConstant;
  double scale = 0;  // The value, the bound or the deviation.
};

struct TensorSpec {
  std::string group_name;  // A sublayer or an embedding table: the unit of freezing.
  std::string name;        // As checkpoints store it. It starts with the group's.
  std::vector<int64_t> shape;
  Initializer initializer;
  int64_t hidden_blocks = 0;       // For a matrix between two layers: how many maps its rows hold, such as Q, K and V.
  std::optional<Side> vocabulary;  // If it has a row for each token.
  bool is_constant = false;        // Then it never trains.
  bool is_base = false;            // Of a model with LoRA, where only the other tensors train.
  std::vector<int64_t> adapted_blocks;  // For LoRA's A and B: the maps of the weight that they have rows for.

  int64_t size() const;

  // Whether GEMMs read it. These hold nearly all weights, and only they are ever stored in less than float32.
  bool is_matrix() const { return hidden_blocks > 0 || (vocabulary && shape.size() == 2); }
};

// LoRA's tensors stand beside a "weight". A is [maps * rank, inputs], and B is [maps * outputs of a map, rank]. The
// rows of new tokens replace the last ones of their table but for that of <unk>.
constexpr const char* kLoraA = "lora_a";
constexpr const char* kLoraB = "lora_b";
constexpr const char* kLoraRows = "lora_rows";

inline std::string beside(const std::string& tensor, const char* name) {
  return tensor.substr(0, tensor.rfind('/') + 1) + name;
}

// A group's tensors are adjacent. The order is that of the flat buffers, so a seeded run's bits depend on it.
std::vector<TensorSpec> tensors_of(const ModelSpec& model, VocabularySizes vocabulary);

// The groups that hold these matrices, each under the name "weight". Tied ones are the same.
std::string embedding_group(const ModelSpec& model, Side side);
std::string output_weight_group(const ModelSpec& model);

inline std::string positions_group(Side side) { return stack_name(side) + "/positions"; }
inline const std::string kOutputLayerGroup = "decoder/output_layer";

enum class SublayerKind : uint8_t { kSelfAttention, kCrossAttention, kFeedForward };

struct SublayerSpec {
  SublayerKind kind;
  std::string group_name;
};

// In the order in which they run.
std::vector<SublayerSpec> sublayers_of(const ModelSpec& model, Side side);

}  // namespace nmt
