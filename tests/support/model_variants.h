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
  return {
      {"Tied", with("share_embeddings: all")},
      {"PostNorm", with("{pre_norm: false, ffn_inner_dim: 150}")},
      {"Relative", with("maximum_relative_position: 3")},
      {"Gelu", with("{share_embeddings: source_target_input, ffn_activation: gelu, ffn_inner_dim: 200}")},
      {"Swish", with("{pre_norm: false, share_embeddings: target, ffn_activation: swish}")},
      {"Modern", with("{norm: rms, norm_epsilon: 0.01, ffn_gated: true, ffn_activation: swish, positions: rotary, "
                      "head_dim: 40, mha_bias: false}")},
      {"T5", with("{norm: rms, ffn_gated: true, ffn_activation: gelu_tanh, positions: buckets, position_buckets: 8, "
                  "bucket_max_distance: 19, head_dim: 8, mha_bias: false, ffn_bias: false, "
                  "scale_attention_scores: false, scale_embeddings: false, scale_outputs: true}")},
      {"Lora", with("{lora: {rank: 3, alpha: 5, new_tokens: [4, 7]}, ffn_gated: true}")},
      {"LoraWithDropout", with("{lora: {rank: 5, dropout: 0.2, targets: [query, value, ffn_output], new_tokens: 6}, "
                               "pre_norm: false, share_embeddings: all}")},
      {"UnlikeStacks", with("{num_layers: [2, 3], num_units: [24, 36], num_heads: [2, 3], ffn_inner_dim: [70, 21], "
                            "ffn_gated: [true, false], ffn_activation: [relu, gelu_tanh], pre_norm: [false, true], "
                            "norm: [rms, layer], norm_epsilon: 0.05, positions: [buckets, rotary], head_dim: [0, 18], "
                            "rotary_interleave: true, rotary_base: 50}")}};
}

inline std::string name_of_variant(const testing::TestParamInfo<ModelVariant>& variant) { return variant.param.name; }

}  // namespace nmt
