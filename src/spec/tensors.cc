#include "spec/tensors.h"

#include <cmath>
#include <numeric>

namespace nmt {
namespace {

Initializer glorot(int64_t inputs, int64_t outputs, double gain = 1) {
  return {Initializer::Kind::kUniform, gain * std::sqrt(6 / static_cast<double>(inputs + outputs))};
}

class TensorList {
 public:
  explicit TensorList(const ModelSpec& model) : model_(model) {}

  void add_embedding(Side side, int64_t tokens) {
    const int64_t width = model_.stack(side).num_units;
    group_ = embedding_group(model_, side);
    // The stack's input has a deviation of 1, unless that would give a tied output layer huge logits.
    const bool is_small = model_.stack(side).scale_embeddings || group_ == output_weight_group(model_);
    add("weight", {tokens, width}, {Initializer::Kind::kNormal, is_small ? 1 / std::sqrt(width) : 1}).vocabulary = side;
    add_lora_rows(side, width);
  }

  void add_stack(Side side) {
    const StackSpec& stack = model_.stack(side);
    group_ = positions_group(side);
    if (stack.position_table > 0) add("encodings", {stack.position_table, stack.num_units}).is_constant = true;
    if (stack.positions == PositionKind::kBuckets)
      add("bucket_bias", {stack.position_buckets, stack.num_heads}, {Initializer::Kind::kNormal, 1});
    for (const auto& [kind, group] : sublayers_of(model_, side)) {
      group_ = group;
      add_norm("layer_norm/", stack);
      if (kind == SublayerKind::kSelfAttention) add_self_attention(stack);
      if (kind == SublayerKind::kCrossAttention) add_cross_attention(stack);
      if (kind == SublayerKind::kFeedForward) add_feed_forward(stack);
    }
    if (stack.pre_norm) {
      group_ = stack_name(side) + "/layer_norm";
      add_norm("", stack);
    }
  }

  // The bias exists even where it doesn't train, since an import uses it to rule out tokens.
  void add_output_layer(int64_t tokens) {
    const int64_t width = model_.decoder.num_units;
    group_ = kOutputLayerGroup;
    if (!model_.shares_output_embeddings()) {
      add("weight", {tokens, width}, glorot(width, tokens)).vocabulary = Side::kTarget;
      add_lora_rows(Side::kTarget, width);
    }
    add("bias", {tokens}).vocabulary = Side::kTarget;
  }

  std::vector<TensorSpec> take() { return std::move(tensors_); }

 private:
  using Maps = std::vector<LoraTarget>;
  using enum LoraTarget;

  TensorSpec& add(const std::string& name, std::vector<int64_t> shape, Initializer initializer = {}) {
    const bool is_base = model_.has_lora() && name.find("lora_") == std::string::npos;
    return tensors_.emplace_back(TensorSpec{.group_name = group_,
                                            .name = group_ + "/" + name,
                                            .shape = std::move(shape),
                                            .initializer = initializer,
                                            .is_base = is_base});
  }

  void add_lora_rows(Side side, int64_t width) {
    const int64_t count = model_.lora.new_tokens ? model_.lora.new_tokens->at(static_cast<size_t>(side)) : 0;
    if (count > 0) add(kLoraRows, {count, width});
  }

  // They start as PEFT's do: B at zero, so that the model is unchanged.
  void add_lora(const std::string& name, int64_t inputs, int64_t outputs, const Maps& maps) {
    std::vector<int64_t> blocks;
    for (int64_t block = 0; block < std::ssize(maps); ++block) {
      if (model_.lora.targets.contains(maps[block])) blocks.push_back(block);
    }
    if (blocks.empty()) return;
    const int64_t count = std::ssize(blocks);
    const auto mark = [&](TensorSpec& tensor) {
      tensor.hidden_blocks = count;
      tensor.adapted_blocks = blocks;
    };
    mark(add(name + "/" + kLoraA, {count * model_.lora.rank, inputs},
             {Initializer::Kind::kUniform, 1 / std::sqrt(inputs)}));
    mark(add(name + "/" + kLoraB, {count * outputs, model_.lora.rank}));
  }

  void add_norm(const std::string& prefix, const StackSpec& stack) {
    add(prefix + "gamma", {stack.num_units}, {.scale = 1});
    if (stack.norm == NormKind::kLayer) add(prefix + "beta", {stack.num_units});
  }

  // The maps lie side by side, each with `outputs`.
  void add_linear(const std::string& name, int64_t inputs, int64_t outputs, bool has_bias, const Maps& maps,
                  double gain = 1) {
    const int64_t blocks = std::ssize(maps);
    add(name + "/weight", {blocks * outputs, inputs}, glorot(inputs, blocks * outputs, gain)).hidden_blocks = blocks;
    if (has_bias) add(name + "/bias", {blocks * outputs});
    add_lora(name, inputs, outputs, maps);
  }

  // Where scores are not scaled, queries and keys start smaller instead.
  void add_attention_input(const std::string& name, int64_t inputs, const Maps& maps, const StackSpec& stack) {
    const double gain = stack.scale_attention_scores ? 1 : std::pow(stack.head_depth(), -0.25);
    add_linear(name, inputs, stack.attention_width(), stack.mha_bias, maps, gain);
  }

  void add_self_attention(const StackSpec& stack) {
    add_attention_input("input", stack.num_units, {kQuery, kKey, kValue}, stack);
    add_linear("output", stack.attention_width(), stack.num_units, stack.mha_bias, {kAttentionOutput});
    if (stack.maximum_relative_position == 0) return;
    const int64_t rows = 2 * stack.maximum_relative_position + 1;
    for (const char* name : {"relative_position_keys", "relative_position_values"})
      add(name, {rows, stack.head_depth()}, glorot(rows, stack.head_depth()));
  }

  // "memory" is OpenNMT's name for the projection of the encoder's output to keys and values.
  void add_cross_attention(const StackSpec& stack) {
    add_attention_input("input", stack.num_units, {kQuery}, stack);
    add_linear("output", stack.attention_width(), stack.num_units, stack.mha_bias, {kAttentionOutput});
    add_attention_input("memory", model_.encoder.num_units, {kKey, kValue}, stack);
  }

  // Of a gated one's two blocks, the first is activated.
  void add_feed_forward(const StackSpec& stack) {
    add_linear("input", stack.num_units, stack.ffn_inner_dim, stack.ffn_bias, Maps(stack.ffn_gated ? 2 : 1, kFfnInput));
    add_linear("output", stack.ffn_inner_dim, stack.num_units, stack.ffn_bias, {kFfnOutput});
  }

  const ModelSpec& model_;
  std::string group_;
  std::vector<TensorSpec> tensors_;
};

}  // namespace

int64_t TensorSpec::size() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string embedding_group(const ModelSpec& model, Side side) {
  if (model.shares_input_embeddings()) return "embeddings/shared";
  return side == Side::kSource ? "embeddings/source" : "embeddings/target";
}

std::string output_weight_group(const ModelSpec& model) {
  return model.shares_output_embeddings() ? embedding_group(model, Side::kTarget) : kOutputLayerGroup;
}

std::vector<SublayerSpec> sublayers_of(const ModelSpec& model, Side side) {
  std::vector<SublayerSpec> sublayers;
  for (int64_t layer = 0; layer < model.stack(side).num_layers; ++layer) {
    const std::string path = stack_name(side) + "/layers/" + std::to_string(layer);
    sublayers.push_back({SublayerKind::kSelfAttention, path + "/self_attention"});
    if (side == Side::kTarget) sublayers.push_back({SublayerKind::kCrossAttention, path + "/attention"});
    sublayers.push_back({SublayerKind::kFeedForward, path + "/ffn"});
  }
  return sublayers;
}

std::vector<TensorSpec> tensors_of(const ModelSpec& model, VocabularySizes vocabulary) {
  TensorList list(model);
  if (!model.shares_input_embeddings()) list.add_embedding(Side::kSource, vocabulary.source);
  list.add_embedding(Side::kTarget, vocabulary.target);
  for (const Side side : kSides) list.add_stack(side);
  list.add_output_layer(vocabulary.target);
  return list.take();
}

}  // namespace nmt
