#include "config/auto_config.h"

namespace nmt {
namespace {

// OpenNMT-tf's values for Transformers, less those of features that don't exist here.
constexpr const char* kTransformerRecipe = R"(
params:
  optimizer: Adam
  optimizer_params: {beta_1: 0.9, beta_2: 0.998}
  learning_rate: 2.0
  decay_type: NoamDecay
  decay_params: {warmup_steps: 8000}
  label_smoothing: 0.1
  beam_width: 4
train:
  batch_type: tokens
  batch_size: 3072
  effective_batch_size: 25000
  maximum_features_length: 100
  maximum_labels_length: 100
  max_step: 500000
  average_last_checkpoints: 8
)";

// Ott et al. (2018).
constexpr const char* kScalingRecipe = R"(
data:
  source_sequence_controls: {end: true}
params:
  optimizer_params: {beta_2: 0.98, epsilon: 1e-8}
  learning_rate: 0.001
  decay_type: InvSqrtDecay
  decay_params: {warmup_steps: 4000, initial_learning_rate: 1e-7}
train:
  batch_size: 0
  effective_batch_size: 458752
  maximum_features_length: 175
  maximum_labels_length: 175
  save_checkpoints_steps: 1000
  keep_checkpoint_max: 10
  average_last_checkpoints: 10
)";

constexpr const char* kScalingFrenchRecipe = "{params: {learning_rate: 0.0007}, train: {effective_batch_size: 655360}}";

}  // namespace

std::vector<const char*> auto_config_layers(const std::string& model_type) {
  if (model_type == "ScalingNmtEnDe") return {kTransformerRecipe, kScalingRecipe};
  if (model_type == "ScalingNmtEnFr") return {kTransformerRecipe, kScalingRecipe, kScalingFrenchRecipe};
  return {kTransformerRecipe};
}

}  // namespace nmt
