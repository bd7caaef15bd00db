#pragma once

#include <gtest/gtest.h>

#include "support/tensors.h"

namespace nmt {

struct ModelVariant {
  std::string name;
  ModelSpec spec;
};

// Small models that between them have every option of the architecture.
inline std::vector<ModelVariant> model_variants() {
  const auto with = [](const char* keys) { return model_from_yaml(keys, test_model_spec()); };
  return {{"Tied", with("share_embeddings: all")},
          {"PostNorm", with("{pre_norm: false, ffn_inner_dim: 150}")},
          {"Relative", with("maximum_relative_position: 3")},
          {"Gelu", with("{share_embeddings: source_target_input, ffn_activation: gelu, ffn_inner_dim: 200}")},
          {"Swish", with("{pre_norm: false, share_embeddings: target, ffn_activation: swish}")}};
}

inline std::string name_of_variant(const testing::TestParamInfo<ModelVariant>& variant) { return variant.param.name; }

}  // namespace nmt
