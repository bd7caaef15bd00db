#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/polar.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <map>

#include "batch/token_sample.h"
#include "model/transformer.h"

namespace nmt {

// The textbook Transformer: padded, masked, in float64, differentiated by autograd. It shares only the weights' names
// with the product.
class PaddedReference {
 public:
  explicit PaddedReference(const Transformer& model) : config_(model.spec()) {
    for (const Parameter& parameter : model.parameters().all()) {
      Tensor value = parameter.value.to(at::kDouble);
      if (const Tensor scales = parameter.stored().scales; scales.defined())
        value.mul_(scales.repeat_interleave(64, 1).slice(1, 0, value.size(1)));
      leaves_[parameter.name] = weights_[parameter.name] = value.requires_grad_();
    }
    for (const Parameter& parameter : model.parameters().all()) apply_lora(parameter);
  }

  // [sentences, longest target, vocabulary]
  Tensor logits(const Batch& batch) const {
    const Tensor source = pad(batch.source.ids, batch.source);
    const Tensor target = pad(batch.target.ids, batch.target);
    const Tensor source_mask = source.eq(kPadId).view({source.size(0), 1, 1, -1});
    const Tensor future_mask = target.new_ones({target.size(1), target.size(1)}, at::kBool).triu(1);
    const Part encoder{"encoder", "source", config_.encoder};
    const Part decoder{"decoder", "target", config_.decoder};
    Tensor memory = embed(encoder, source);
    for (int64_t i = 0; i < encoder.spec.num_layers; ++i) {
      const std::string layer = "encoder/layers/" + std::to_string(i);
      memory = feed_forward(encoder, layer, self_attention(encoder, layer, memory, source_mask));
    }
    if (encoder.spec.pre_norm) memory = norm(encoder, "encoder", memory);
    Tensor hidden = embed(decoder, target);
    for (int64_t i = 0; i < decoder.spec.num_layers; ++i) {
      const std::string layer = "decoder/layers/" + std::to_string(i);
      hidden = self_attention(decoder, layer, hidden, future_mask);
      hidden = feed_forward(decoder, layer, cross_attention(decoder, layer, hidden, memory, source_mask));
    }
    if (decoder.spec.pre_norm) hidden = norm(decoder, "decoder", hidden);
    if (config_.scale_outputs) hidden = hidden.div(std::sqrt(decoder.spec.num_units));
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

  // The same over some tokens alone, each with a number added to its logit.
  Tensor sampled_loss(const Batch& batch, double smoothing, const TokenSample& sample) const {
    const Tensor ids = upload(sample.ids, at::kCPU).to(at::kLong);
    Tensor some = logits(batch).flatten(0, 1).index_select(1, ids);
    some = some.add(at::tensor(sample.log_weights));
    const Tensor labels = pad(batch.labels, batch.target).flatten().unsqueeze(1);
    const Tensor columns = labels.eq(ids).to(at::kLong).argmax(1).masked_fill(labels.flatten().eq(kPadId), -1);
    const auto classes = static_cast<double>(ids.numel());
    return at::cross_entropy_loss(some, columns, {}, at::Reduction::Sum, -1, smoothing * classes / (classes - 1));
  }

  Tensor gradient(const std::string& name) const { return leaves_.at(name).grad(); }

 private:
  struct Part {
    std::string name;
    std::string language;
    StackSpec spec;
  };

  void apply_lora(const Parameter& parameter) {
    if (!parameter.name.ends_with("lora_rows") && !parameter.name.ends_with("lora_b")) return;
    const std::string path = parameter.name.substr(0, parameter.name.rfind('/'));
    const Tensor& own = leaves_.at(parameter.name);
    Tensor& weight = weights_.at(path + "/weight");
    if (parameter.name.ends_with("lora_rows")) {
      weight = at::cat({weight.slice(0, 0, -1 - own.size(0)), own, weight.slice(0, -1)});
      return;
    }
    const int64_t count = std::ssize(parameter.adapted_blocks);
    std::vector<Tensor> maps = weight.split(own.size(0) / count);
    for (int64_t i = 0; i < count; ++i) {
      Tensor& map = maps[parameter.adapted_blocks[i]];
      map = map.add(own.chunk(count)[i].mm(leaves_.at(path + "/lora_a").chunk(count)[i]),
                    config_.lora.alpha / static_cast<double>(config_.lora.rank));
    }
    weight = at::cat(maps);
  }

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

  Tensor embed(const Part& part, const Tensor& ids) const {
    const StackSpec& spec = part.spec;
    Tensor words = at::embedding(table(part.language), ids).mul(spec.scale_embeddings ? std::sqrt(spec.num_units) : 1);
    if (spec.maximum_relative_position > 0 || spec.positions != PositionKind::kSinusoids) return words;
    const int64_t half = spec.num_units / 2;
    const Tensor inverse_timescales =
        at::arange(half, at::kDouble).mul(-std::log(10000.0) / static_cast<double>(half - 1)).exp();
    const Tensor angles = at::arange(1, ids.size(1) + 1, at::kDouble).outer(inverse_timescales);
    return words.add(at::cat({angles.sin(), angles.cos()}, 1));
  }

  Tensor linear(const std::string& name, const Tensor& x, bool has_bias) const {
    return at::linear(x, weights_.at(name + "/weight"), has_bias ? weights_.at(name + "/bias") : Tensor());
  }

  Tensor norm(const Part& part, const std::string& name, const Tensor& x) const {
    const Tensor& gamma = weights_.at(name + "/layer_norm/gamma");
    if (part.spec.norm == NormKind::kRms) return at::rms_norm(x, gamma.sizes(), gamma, config_.norm_epsilon);
    return at::layer_norm(x, gamma.sizes(), gamma, weights_.at(name + "/layer_norm/beta"), config_.norm_epsilon);
  }

  Tensor residual(const Part& part, const std::string& name, bool has_bias, const Tensor& x,
                  const std::function<Tensor(const Tensor&)>& inner) const {
    const Tensor projected = linear(name + "/input", part.spec.pre_norm ? norm(part, name, x) : x, has_bias);
    const Tensor sum = x.add(linear(name + "/output", inner(projected), has_bias));
    return part.spec.pre_norm ? sum : norm(part, name, sum);
  }

  // [sentences, tokens, heads, depth]
  static Tensor heads(const Part& part, const Tensor& x) { return x.unflatten(2, {part.spec.num_heads, -1}); }

  static double divisor(const Part& part, const Tensor& queries) {
    return part.spec.scale_attention_scores ? std::sqrt(heads(part, queries).size(3)) : 1;
  }

  static Tensor attend(const Part& part, const std::vector<Tensor>& input, const Tensor& mask,
                       const Tensor& bias = {}) {
    const auto by_head = [&](size_t i) { return heads(part, input[i]).transpose(1, 2); };
    Tensor scores = by_head(0).matmul(by_head(1).mT()).div(divisor(part, input[0]));
    if (bias.defined()) scores = scores.add(bias);
    return scores.masked_fill(mask, -INFINITY).softmax(3).matmul(by_head(2)).transpose(1, 2).flatten(2);
  }

  // [queries, keys]: the key's position less the query's.
  static Tensor offsets(int64_t length) {
    return at::arange(length, at::kLong).unsqueeze(0).sub(at::arange(length, at::kLong).unsqueeze(1));
  }

  // Every query gets keys and values of its own: [sentences, queries, keys, heads, depth].
  Tensor attend_by_distance(const Part& part, const std::string& name, const std::vector<Tensor>& input,
                            const Tensor& mask) const {
    const int64_t farthest = part.spec.maximum_relative_position;
    const Tensor rows = offsets(input[0].size(1)).clamp(-farthest, farthest).add(farthest);
    const auto shifted = [&](const Tensor& x, const std::string& kind) {
      return heads(part, x).unsqueeze(1).add(
          at::embedding(weights_.at(name + "/relative_position_" + kind), rows).unsqueeze(2));
    };
    const Tensor scores =
        heads(part, input[0]).unsqueeze(2).mul(shifted(input[1], "keys")).sum(4).div(divisor(part, input[0]));
    const Tensor weights = scores.permute({0, 3, 1, 2}).masked_fill(mask, -INFINITY).softmax(3).permute({0, 2, 3, 1});
    return weights.unsqueeze(4).mul(shifted(input[2], "values")).sum(2).flatten(2);
  }

  // Each pair is a complex number, which is multiplied by e^(i * angle).
  static Tensor rotated(const Part& part, const Tensor& x) {
    const bool interleaved = part.spec.rotary_interleave;
    const Tensor pairs = interleaved ? heads(part, x).unflatten(3, {-1, 2}) : heads(part, x).unflatten(3, {2, -1}).mT();
    const int64_t count = pairs.size(3);
    const Tensor frequencies =
        at::arange(count, at::kDouble).mul(-std::log(part.spec.rotary_base) / static_cast<double>(count)).exp();
    const Tensor angles = at::arange(x.size(1), at::kDouble).outer(frequencies).unsqueeze(1);
    const Tensor turned = at::view_as_real(
        at::view_as_complex(pairs.contiguous()).mul(at::polar(angles.new_ones(angles.sizes()), angles)));
    return (interleaved ? turned : turned.mT()).flatten(2);
  }

  // A far distance's bucket is the number of geometrically spaced borders that it has reached.
  Tensor bucket_bias(const Part& part, int64_t length) const {
    const bool two_ways = part.name == "encoder";
    const int64_t count = part.spec.position_buckets / (two_ways ? 2 : 1);
    const int64_t near = count / 2;
    const Tensor distances = two_ways ? offsets(length).abs() : offsets(length).neg().clamp_min(0);
    Tensor buckets = distances.clamp_max(near);
    for (int64_t border = 1; border < count - near; ++border) {
      const double growth = std::pow(static_cast<double>(part.spec.bucket_max_distance) / static_cast<double>(near),
                                     static_cast<double>(border) / static_cast<double>(count - near));
      buckets = buckets.add(distances.ge(static_cast<double>(near) * growth - 1e-3));
    }
    if (two_ways) buckets = buckets.add(offsets(length).gt(0).mul(count));
    return at::embedding(weights_.at(part.name + "/positions/bucket_bias"), buckets).permute({2, 0, 1});
  }

  Tensor self_attention(const Part& part, const std::string& layer, const Tensor& x, const Tensor& mask) const {
    return residual(part, layer + "/self_attention", part.spec.mha_bias, x, [&](const Tensor& projected) {
      const auto input = projected.chunk(3, 2);
      if (part.spec.maximum_relative_position > 0)
        return attend_by_distance(part, layer + "/self_attention", input, mask);
      if (part.spec.positions == PositionKind::kRotary)
        return attend(part, {rotated(part, input[0]), rotated(part, input[1]), input[2]}, mask);
      return attend(part, input, mask,
                    part.spec.positions == PositionKind::kBuckets ? bucket_bias(part, x.size(1)) : Tensor());
    });
  }

  Tensor cross_attention(const Part& part, const std::string& layer, const Tensor& x, const Tensor& memory,
                         const Tensor& mask) const {
    const auto source = linear(layer + "/attention/memory", memory, part.spec.mha_bias).chunk(2, 2);
    return residual(part, layer + "/attention", part.spec.mha_bias, x,
                    [&](const Tensor& queries) { return attend(part, {queries, source[0], source[1]}, mask); });
  }

  static Tensor activated(FfnActivation activation, const Tensor& x) {
    if (activation == FfnActivation::kRelu) return x.relu();
    if (activation == FfnActivation::kSwish) return at::silu(x);
    return at::gelu(x, activation == FfnActivation::kGelu ? "none" : "tanh");
  }

  Tensor feed_forward(const Part& part, const std::string& layer, const Tensor& x) const {
    return residual(part, layer + "/ffn", part.spec.ffn_bias, x, [&](const Tensor& hidden) {
      const Tensor first = activated(part.spec.ffn_activation, hidden.slice(2, 0, part.spec.ffn_inner_dim));
      return part.spec.ffn_gated ? first.mul(hidden.slice(2, part.spec.ffn_inner_dim)) : first;
    });
  }

  ModelSpec config_;
  std::map<std::string, Tensor> leaves_;
  std::map<std::string, Tensor> weights_;
};

}  // namespace nmt
