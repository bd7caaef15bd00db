#include "ops/fused_attention.h"

#include <ATen/Context.h>
#include <ATen/ops/_efficient_attention_backward.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>

#include "base/random.h"
#include "base/units.h"
#include "ops/padding.h"
#include "ops/portable_ops.h"

namespace nmt {
namespace {

// This touches only the host's copy of the generator.
void seed_dropout(const Dropout& dropout, c10::Device device) {
  if (dropout.rate == 0) return;
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(derive_key(dropout.key, dropout.first_place));
}

int64_t longest_of(std::span<const int32_t> offsets) {
  int32_t longest = 0;
  for (size_t i = 1; i < offsets.size(); ++i) longest = std::max(longest, offsets[i] - offsets[i - 1]);
  return longest;
}

// [tokens, width] as [tokens, heads, depth].
Tensor by_head(const Tensor& packed, const AttentionLayout& layout) { return packed.unflatten(1, {layout.heads, -1}); }

void copy_gradients(const std::array<Tensor, 3>& from, const QueryKeyValue& to) {
  to.queries.copy_(from[0].reshape(to.queries.sizes()));
  to.keys.copy_(from[1].reshape(to.keys.sizes()));
  to.values.copy_(from[2].reshape(to.values.sizes()));
}

class FlashAttention final : public PortableOps {
 public:
  using PortableOps::PortableOps;

  std::string name() const override { return "flash attention"; }
  bool charges_per_sentence() const override { return true; }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    seed_dropout(layout.dropout, input.queries.device());
    const auto [output, log_sums, random_state, unused, debug_mask] = at::_flash_attention_forward(
        by_head(input.queries, layout), by_head(input.keys, layout), by_head(input.values, layout),
        layout.device_query_offsets, layout.device_key_offsets, longest_of(layout.query_offsets),
        longest_of(layout.key_offsets), layout.dropout.rate, layout.causal, /*return_debug_mask=*/false);
    return {output.reshape(input.queries.sizes()).contiguous(), {output, log_sums, random_state, unused}};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    const auto [queries, keys, values] = at::_flash_attention_backward(
        by_head(context_gradient, layout), by_head(input.queries, layout), by_head(input.keys, layout),
        by_head(input.values, layout), saved[0], saved[1], layout.device_query_offsets, layout.device_key_offsets,
        longest_of(layout.query_offsets), longest_of(layout.key_offsets), layout.dropout.rate, layout.causal, saved[2],
        saved[3]);
    copy_gradients({queries, keys, values}, gradients);
  }
};

// One call of the memory-efficient kernel, on [sentences, length, heads, depth]: packed as one long sentence with
// offsets, or padded with a bias.
struct EfficientCall {
  QueryKeyValue input;
  std::optional<Tensor> bias;
  std::optional<Tensor> query_offsets;
  std::optional<Tensor> key_offsets;
  int64_t longest_query = 0;
  int64_t longest_key = 0;
  double dropout = 0;
  int64_t mask_type = 0;  // 1: causal.

  // The output first.
  std::vector<Tensor> forward() const {
    const auto results =
        at::_efficient_attention_forward(input.queries, input.keys, input.values, bias, query_offsets, key_offsets,
                                         longest_query, longest_key, dropout, mask_type, /*compute_log_sumexp=*/true);
    return {std::get<0>(results), std::get<1>(results), std::get<2>(results), std::get<3>(results)};
  }

  std::array<Tensor, 3> backward(std::span<const Tensor> saved, const Tensor& gradient) const {
    const auto results = at::_efficient_attention_backward(
        gradient, input.queries, input.keys, input.values, bias, saved[0], query_offsets, key_offsets, longest_query,
        longest_key, saved[1], dropout, saved[2], saved[3], mask_type,
        /*bias_requires_grad=*/false);
    return {std::get<0>(results), std::get<1>(results), std::get<2>(results)};
  }
};

EfficientCall packed_call(const QueryKeyValue& input, const AttentionLayout& layout) {
  const auto packed = [&](const Tensor& tokens) { return by_head(tokens, layout).unsqueeze(0); };
  return {.input = {packed(input.queries), packed(input.keys), packed(input.values)},
          .query_offsets = layout.device_query_offsets,
          .key_offsets = layout.device_key_offsets,
          .longest_query = longest_of(layout.query_offsets),
          .longest_key = longest_of(layout.key_offsets),
          .mask_type = layout.causal ? 1 : 0};
}

// Calls body(call, query_side, key_side) for each group of sentences.
template <typename Body>
void for_each_padded_call(const QueryKeyValue& input, const AttentionLayout& layout, const Body& body) {
  constexpr int64_t kBiasAlignment = 16;
  const c10::Device device = input.queries.device();
  seed_dropout(layout.dropout, device);
  for (const auto& sentences : group_by_length(layout, input.queries.size(1))) {
    const Padding queries(layout.query_offsets, sentences, layout.heads, device);
    const Padding keys(layout.key_offsets, sentences, layout.heads, device);
    EfficientCall call{.input = {queries.pad(input.queries).transpose(1, 2), keys.pad(input.keys).transpose(1, 2),
                                 keys.pad(input.values).transpose(1, 2)},
                       .longest_query = queries.positions().numel(),
                       .longest_key = keys.positions().numel(),
                       .dropout = layout.dropout.rate,
                       .mask_type = layout.causal ? 1 : 0};
    if (!layout.causal) {  // A causal mask hides the filler keys already.
      const int64_t stride = divide_rounding_up(call.longest_key, kBiasAlignment) * kBiasAlignment;
      const Tensor bias = input.queries.new_zeros({std::ssize(sentences), 1, 1, stride}).narrow(3, 0, call.longest_key);
      call.bias =
          bias.masked_fill_(keys.is_filler().mT(), -INFINITY).expand({-1, layout.heads, call.longest_query, -1});
    }
    body(call, queries, keys);
  }
}

// On packed sentences this kernel's forward and backward draw different dropout masks, and the gradients are silently
// wrong. So with dropout the sentences are padded, and backward runs forward again rather than keep padded tensors.
class EfficientAttention final : public PortableOps {
 public:
  using PortableOps::PortableOps;

  std::string name() const override { return "memory-efficient attention"; }
  bool charges_per_sentence() const override { return true; }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    if (layout.dropout.rate == 0) {
      const std::vector<Tensor> saved = packed_call(input, layout).forward();
      return {saved[0].reshape(input.queries.sizes()).contiguous(), saved};
    }
    const Tensor context = input.queries.new_empty(input.queries.sizes());
    for_each_padded_call(input, layout, [&](const EfficientCall& call, const Padding& queries, const Padding&) {
      queries.unpad(call.forward()[0].transpose(1, 2), context);
    });
    return {context};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    if (layout.dropout.rate == 0) {
      copy_gradients(packed_call(input, layout).backward(saved, by_head(context_gradient, layout).unsqueeze(0)),
                     gradients);
      return;
    }
    for_each_padded_call(input, layout, [&](const EfficientCall& call, const Padding& queries, const Padding& keys) {
      const Tensor gradient = queries.pad(context_gradient).masked_fill_(queries.is_filler(), 0).transpose(1, 2);
      const std::array<Tensor, 3> padded = call.backward(call.forward(), gradient);
      queries.unpad(padded[0].transpose(1, 2), gradients.queries);
      keys.unpad(padded[1].transpose(1, 2), gradients.keys);
      keys.unpad(padded[2].transpose(1, 2), gradients.values);
    });
  }
};

}  // namespace

std::unique_ptr<Ops> make_flash_attention(c10::Device device) { return std::make_unique<FlashAttention>(device); }

std::unique_ptr<Ops> make_efficient_attention(c10::Device device) {
  return std::make_unique<EfficientAttention>(device);
}

}  // namespace nmt
