#include "spec/model_spec.h"

#include "config/config.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(ModelSpec, AKeyTakesOneValueOrOneForEachStack) {
  const ModelSpec model =
      model_from_yaml("{num_units: [64, 32], num_heads: 4, norm: [RMS, layer], ffn_gated: [no, yes]}");
  EXPECT_EQ(model.encoder.head_depth(), 16);
  EXPECT_EQ(model.decoder.head_depth(), 8);
  EXPECT_EQ(model.encoder.norm, NormKind::kRms);
  EXPECT_EQ(model.decoder.norm, NormKind::kLayer);
  EXPECT_FALSE(model.encoder.ffn_gated);
  EXPECT_TRUE(model.decoder.ffn_gated);
  EXPECT_EQ(model_from_yaml(model_to_yaml(model)), model);
}

TEST(ModelSpec, WhatCannotWorkOrHasNoEffectIsRefused) {
  for (const auto& [keys, reason] : std::vector<std::pair<std::string, std::string>>{
           {"num_units: [8, 16, 32]", "[encoder, decoder]"},
           {"num_units: [512, many]", "model.num_units"},
           {"norm: [rms, null]", "layer, rms"},
           {"norm_epsilon: 0", "model.norm_epsilon"},
           {"{num_units: [256, 512], share_embeddings: all}", "'target' or 'none'"},
           {"{positions: rotary, head_dim: 7}", "even width"},
           {"{positions: rotary, maximum_relative_position: 20}", "both replace the sinusoids"},
           {"{positions: buckets, bucket_max_distance: 16}", "more than half"},
           {"rotary_base: 500", "unless model.positions is rotary"},
           {"{positions: rotary, position_buckets: 16}", "unless model.positions is buckets"}}) {
    EXPECT_THAT(refusal([&] { model_from_yaml(keys); }), HasSubstr(reason)) << keys;
  }
  EXPECT_NO_THROW(model_from_yaml("{num_heads: 6, head_dim: 64}"));
}

TEST(ModelSpec, ItsFileLeavesOutTheRarerKeysThatHaveTheirDefaults) {
  for (const char* keys : {"{}", "{num_layers: [6, 2], norm: layer, head_dim: 64, num_heads: [8, 8]}"})
    EXPECT_THAT(model_to_yaml(model_from_yaml(keys)), testing::Not(HasSubstr("head_dim")));
  EXPECT_THAT(model_to_yaml(model_from_yaml("norm: rms")), HasSubstr("norm: rms"));
}

TEST(ModelSpec, APresetKeepsTheLayersOfATrainedModel) {
  const ModelSpec trained =
      model_from_yaml("{norm_epsilon: 1e-6, mha_bias: false}", model_preset("TransformerRelative"));
  EXPECT_EQ(load_config({.model_type = "TransformerRelative"}).model(trained), trained);
  const ModelSpec changed = load_config({.assignments = {"model.mha_bias=true"}}).model(trained);
  EXPECT_THAT(refusal([&] { require_same_shape(changed, trained, "c"); }), HasSubstr("model.mha_bias is true"));
}

}  // namespace
}  // namespace nmt
