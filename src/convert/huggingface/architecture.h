#pragma once

#include <map>

#include "base/json.h"
#include "spec/families.h"
#include "spec/tensors.h"

// How transformers describes the three architectures that we share with it, and names their tensors.
namespace nmt::hf {

// Refuses any other model_type by name.
Family family_of(const std::string& model_type);

// config.json, with the family's defaults for what it leaves out.
Json with_defaults(Json config);

// Of such a configuration. The sharing of embeddings and the start token are left to the tensors and the tokenizer.
ModelSpec spec_of(const Json& config);

// The keys of config.json for a model's shape, as far as the family has any.
Json config_of(const ModelSpec& model, const std::string& model_type);

// The family's sinusoids for the rows of a position table. M2M100 counts positions from its padding id plus 1.
std::vector<float> sinusoid_table(Family family, const StackSpec& stack, int64_t pad_id);

// Allows for a table that was stored in float16.
bool is_sinusoid_table(const std::vector<float>& table, Family family, const StackSpec& stack, int64_t pad_id);

// Their tensors that hold equal parts of the rows of one of ours. It has neither a row for each token nor positions.
std::vector<std::string> names_of(const TensorSpec& tensor, const ModelSpec& model, Family family);

// A tied table may be stored under any of its names.
struct TableNames {
  explicit TableNames(Family family);

  std::array<std::string, 4> all() const { return {shared, source, target, output}; }
  bool has(const std::string& name) const {
    return name == shared || name == source || name == target || name == output;
  }

  std::string shared;
  std::string source;
  std::string target;
  std::string output = "lm_head.weight";
  std::string output_bias = "final_logits_bias";
};

}  // namespace nmt::hf
