#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <map>

#include "model/transformer.h"

namespace nmt {

// The textbook Transformer: padded, masked, in float64, differentiated by autograd. It shares only the weights' names
// with the product.
class PaddedReference {
 public:
  explicit PaddedReference(const Transformer& model) : config_(model.spec()) {
    for (const Parameter& parameter : model.parameters().all())
      weights_[parameter.name] = parameter.value.to(at::kDouble).requires_grad_();
  }

  // [sentences, longest target, vocabulary]
  Tensor logits(const Batch& batch) const {
    const Tensor source = pad(batch.source.ids, batch.source);
    const Tensor target = pad(batch.target.ids, batch.target);
    const Tensor source_mask = source.eq(kPadId).view({source.size(0), 1, 1, -1});
    const Tensor future_mask = target.new_ones({target.size(1), target.size(1)}, at::kBool).triu(1);
    Tensor memory = embed(source, "source");
    for (int64_t i = 0; i < config_.encoder.num_layers; ++i) {
      const std::string layer = "encoder/layers/" + std::to_string(i);
      memory = feed_forward(layer, self_attention(layer, memory, source_mask));
    }
    if (config_.encoder.pre_norm) memory = norm("encoder", memory);
    Tensor hidden = embed(target, "target");
    for (int64_t i = 0; i < config_.decoder.num_layers; ++i) {
      const std::string layer = "decoder/layers/" + std::to_string(i);
      hidden =
          feed_forward(layer, cross_attention(layer, self_attention(layer, hidden, future_mask), memory, source_mask));
    }
    if (config_.encoder.pre_norm) hidden = norm("decoder", hidden);
    return at::linear(hidden,
                      config_.shares_output_embeddings() ? table("target") : weights_.at("decoder/output_layer/weight"),
                      weights_.at("decoder/output_layer/bias"));
  }

  Tensor summed_loss(const Batch& batch, double smoothing) const {
    const Tensor all = logits(batch).flatten(0, 1);
    const auto classes = static_cast<double>(all.size(1));
    // PyTorch spreads the smoothing over all classes, OpenNMT-tf over the wrong ones.
    return at::cross_entropy_loss(all, pad(batch.labels, batch.target).flatten(), {}, at::Reduction::Sum, kPadId,
                                  smoothing * classes / (classes - 1));
  }

  Tensor gradient(const std::string& name) const { return weights_.at(name).grad(); }

 private:
  static Tensor pad(const TokenIds& ids, const PackedSentences& layout) {
    int64_t longest = 0;
    for (int64_t i = 0; i < layout.count(); ++i) longest = std::max(longest, layout.length(i));
    Tensor padded = at::zeros({layout.count(), longest}, at::kLong);
    for (int64_t i = 0; i < layout.count(); ++i) {
      std::copy_n(ids.begin() + layout.offsets[i], layout.length(i), padded.data_ptr<int64_t>() + i * longest);
    }
    return padded;
  }

  Tensor table(const std::string& side) const {
    return weights_.at("embeddings/" + (config_.shares_input_embeddings() ? "shared" : side) + "/weight");
  }

  Tensor embed(const Tensor& ids, const std::string& side) const {
    Tensor words = at::embedding(table(side), ids).mul(std::sqrt(config_.encoder.num_units));
    if (config_.encoder.maximum_relative_position > 0) return words;
    const int64_t half = config_.encoder.num_units / 2;
    const Tensor inverse_timescales =
        at::arange(half, at::kDouble).mul(-std::log(10000.0) / static_cast<double>(half - 1)).exp();
    const Tensor angles = at::arange(1, ids.size(1) + 1, at::kDouble).outer(inverse_timescales);
    return words.add(at::cat({angles.sin(), angles.cos()}, 1));
  }

  Tensor linear(const std::string& name, const Tensor& x) const {
    return at::linear(x, weights_.at(name + "/weight"), weights_.at(name + "/bias"));
  }

  Tensor norm(const std::string& name, const Tensor& x) const {
    return at::layer_norm(x, {config_.encoder.num_units}, weights_.at(name + "/layer_norm/gamma"),
                          weights_.at(name + "/layer_norm/beta"));
  }

  Tensor residual(const std::string& name, const Tensor& x, const std::function<Tensor(const Tensor&)>& inner) const {
    const Tensor sum =
        x.add(linear(name + "/output", inner(linear(name + "/input", config_.encoder.pre_norm ? norm(name, x) : x))));
    return config_.encoder.pre_norm ? sum : norm(name, sum);
  }

  Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& mask) const {
    const auto heads = [&](const Tensor& x) { return x.unflatten(2, {config_.encoder.num_heads, -1}).transpose(1, 2); };
    const Tensor scores = heads(queries).matmul(heads(keys).mT()).div(std::sqrt(heads(keys).size(3)));
    return scores.masked_fill(mask, -INFINITY).softmax(3).matmul(heads(values)).transpose(1, 2).flatten(2);
  }

  // Every query gets keys and values of its own: [sentences, queries, keys, heads, depth].
  Tensor attend_by_distance(const std::string& name, const std::vector<Tensor>& parts, const Tensor& mask) const {
    const int64_t farthest = config_.encoder.maximum_relative_position;
    const Tensor places = at::arange(parts[0].size(1), at::kLong);
    const Tensor rows = places.unsqueeze(0).sub(places.unsqueeze(1)).clamp(-farthest, farthest).add(farthest);
    const auto heads = [&](const Tensor& x) { return x.unflatten(2, {config_.encoder.num_heads, -1}); };
    const auto shifted = [&](const Tensor& x, const std::string& kind) {
      return heads(x).unsqueeze(1).add(
          at::embedding(weights_.at(name + "/relative_position_" + kind), rows).unsqueeze(2));
    };
    const Tensor scores =
        heads(parts[0]).unsqueeze(2).mul(shifted(parts[1], "keys")).sum(4).div(std::sqrt(heads(parts[0]).size(3)));
    const Tensor weights = scores.permute({0, 3, 1, 2}).masked_fill(mask, -INFINITY).softmax(3).permute({0, 2, 3, 1});
    return weights.unsqueeze(4).mul(shifted(parts[2], "values")).sum(2).flatten(2);
  }

  Tensor self_attention(const std::string& layer, const Tensor& x, const Tensor& mask) const {
    return residual(layer + "/self_attention", x, [&](const Tensor& projected) {
      const auto parts = projected.chunk(3, 2);
      if (config_.encoder.maximum_relative_position > 0)
        return attend_by_distance(layer + "/self_attention", parts, mask);
      return attend(parts[0], parts[1], parts[2], mask);
    });
  }

  Tensor cross_attention(const std::string& layer, const Tensor& x, const Tensor& memory, const Tensor& mask) const {
    const auto parts = linear(layer + "/attention/memory", memory).chunk(2, 2);
    return residual(layer + "/attention", x,
                    [&](const Tensor& queries) { return attend(queries, parts[0], parts[1], mask); });
  }

  Tensor feed_forward(const std::string& layer, const Tensor& x) const {
    return residual(layer + "/ffn", x, [&](const Tensor& hidden) {
      if (config_.encoder.ffn_activation == FfnActivation::kRelu) return hidden.relu();
      return config_.encoder.ffn_activation == FfnActivation::kGelu ? at::gelu(hidden) : at::silu(hidden);
    });
  }

  ModelSpec config_;
  std::map<std::string, Tensor> weights_;
};

}  // namespace nmt
