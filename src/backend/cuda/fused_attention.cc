#include "backend/cuda/fused_attention.h"

#include <ATen/Context.h>
#include <ATen/ops/_efficient_attention_backward.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>

#include <cstdlib>

#include "backend/padding.h"
#include "backend/reference/reference_backend.h"
#include "base/error.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

// This touches only the host's copy of the generator.
void seed_dropout(const Dropout& dropout, c10::Device device) {
  if (dropout.rate == 0) return;
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(derive_key(dropout.key, dropout.token_offset));
}

int64_t longest_of(std::span<const int32_t> offsets) {
  int32_t longest = 0;
  for (size_t i = 1; i < offsets.size(); ++i) longest = std::max(longest, offsets[i] - offsets[i - 1]);
  return longest;
}

// [tokens, width] as [tokens, heads, depth].
Tensor by_head(const Tensor& packed, const AttentionLayout& layout) { return packed.unflatten(1, {layout.heads, -1}); }

double score_scale(const QueryKeyValue& input, const AttentionLayout& layout) {
  return layout.scoring.scale(input.queries.size(1) / layout.heads);
}

void copy_gradients(const std::array<Tensor, 3>& from, const QueryKeyValue& to) {
  to.queries.copy_(from[0].reshape(to.queries.sizes()));
  to.keys.copy_(from[1].reshape(to.keys.sizes()));
  to.values.copy_(from[2].reshape(to.values.sizes()));
}

class FlashAttention final : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  std::string name() const override { return "flash attention"; }
  bool has_per_sequence_workspace() const override { return true; }
  bool supports_attention(int64_t depth, const AttentionScoring& scoring) const override {
    return can_fuse_attention(depth, scoring);
  }

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    seed_dropout(layout.dropout, input.queries.device());
    const auto [output, log_sums, random_state, unused, debug_mask] = at::_flash_attention_forward(
        by_head(input.queries, layout), by_head(input.keys, layout), by_head(input.values, layout),
        layout.device_query_offsets, layout.device_key_offsets, longest_of(layout.query_offsets),
        longest_of(layout.key_offsets), layout.dropout.rate, layout.causal, /*return_debug_mask=*/false,
        score_scale(input, layout));
    return {output.reshape(input.queries.sizes()).contiguous(), {output, log_sums, random_state, unused}};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    const auto [queries, keys, values] = at::_flash_attention_backward(
        by_head(context_gradient, layout), by_head(input.queries, layout), by_head(input.keys, layout),
        by_head(input.values, layout), saved[0], saved[1], layout.device_query_offsets, layout.device_key_offsets,
        longest_of(layout.query_offsets), longest_of(layout.key_offsets), layout.dropout.rate, layout.causal, saved[2],
        saved[3], score_scale(input, layout));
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
  double scale = 1;

  // The output first.
  std::vector<Tensor> forward() const {
    const auto results = at::_efficient_attention_forward(input.queries, input.keys, input.values, bias, query_offsets,
                                                          key_offsets, longest_query, longest_key, dropout, mask_type,
                                                          /*compute_log_sumexp=*/true, scale);
    return {std::get<0>(results), std::get<1>(results), std::get<2>(results), std::get<3>(results)};
  }

  std::array<Tensor, 3> backward(std::span<const Tensor> saved, const Tensor& gradient) const {
    const auto results = at::_efficient_attention_backward(
        gradient, input.queries, input.keys, input.values, bias, saved[0], query_offsets, key_offsets, longest_query,
        longest_key, saved[1], dropout, saved[2], saved[3], mask_type,
        /*bias_requires_grad=*/false, scale);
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
          .mask_type = layout.causal ? 1 : 0,
          .scale = score_scale(input, layout)};
}

// Calls body(call, query_side, key_side) for each group of sentences.
template <typename Body>
void for_each_padded_call(const QueryKeyValue& input, const AttentionLayout& layout, const Body& body) {
  seed_dropout(layout.dropout, input.queries.device());
  for (const auto groups = padded_groups(layout, input.queries); const auto& [queries, keys] : *groups) {
    EfficientCall call{.input = {queries.pad(input.queries).transpose(1, 2), keys.pad(input.keys).transpose(1, 2),
                                 keys.pad(input.values).transpose(1, 2)},
                       .longest_query = queries.positions().numel(),
                       .longest_key = keys.positions().numel(),
                       .dropout = layout.dropout.rate,
                       .mask_type = layout.causal ? 1 : 0,
                       .scale = score_scale(input, layout)};
    if (!layout.causal)  // A causal mask hides the filler keys already.
      call.bias = keys.key_bias(input.queries.scalar_type()).expand({-1, layout.heads, call.longest_query, -1});
    body(call, queries, keys);
  }
}

// On packed sentences this kernel's forward and backward draw different dropout masks, and the gradients are silently
// wrong. So with dropout the sentences are padded, and backward runs forward again rather than keep padded tensors.
class EfficientAttention final : public ReferenceBackend {
 public:
  using ReferenceBackend::ReferenceBackend;

  std::string name() const override { return "memory-efficient attention"; }
  bool has_per_sequence_workspace() const override { return true; }
  bool supports_attention(int64_t depth, const AttentionScoring& scoring) const override {
    return can_fuse_attention(depth, scoring);
  }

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

std::vector<FusedAttention> fused_attention_for(int capability, at::ScalarType type, int64_t head_depth) {
  constexpr int64_t kMostFlashDepth = 192;  // Consumer GPUs lack the shared memory for a deeper backward.
  const char* setting = std::getenv("NMT_TRAIN_ATTENTION");
  const std::string_view wanted = setting != nullptr ? setting : "";
  if (!wanted.empty() && wanted != "efficient")
    throw UserError("NMT_TRAIN_ATTENTION is '{}'. Unset it, or set it to 'efficient' to do without flash attention.",
                    wanted);
  if (!can_fuse_attention(head_depth, {})) return {};
  if (!wanted.empty() || capability < 80 || type == at::kFloat || head_depth > kMostFlashDepth)
    return {FusedAttention::kEfficient};
  return {FusedAttention::kFlash, FusedAttention::kEfficient};
}

std::unique_ptr<Backend> make_fused_attention(FusedAttention kernel, c10::Device device) {
  if (kernel == FusedAttention::kFlash) return std::make_unique<FlashAttention>(device);
  return std::make_unique<EfficientAttention>(device);
}

// Both kernels sum the queries' gradients in float32, in whole tiles for each sentence, and return three gradients that
// are then copied.
AttentionMemory attention_memory(FusedAttention kernel, const Tensor& queries, const AttentionLayout& layout) {
  const auto round_up = [](int64_t count, int64_t tile) { return divide_rounding_up(count, tile) * tile; };
  const int64_t tokens = queries.size(0);
  const int64_t sentences = std::ssize(layout.query_offsets) - 1;
  const int64_t longest = longest_of(layout.query_offsets);
  const int64_t width = queries.size(1);
  const int64_t depth = width / layout.heads;
  const int64_t row = width * queries.element_size();
  const int64_t float_by_head = layout.heads * int64_t{sizeof(float)};
  if (kernel == FusedAttention::kFlash) {
    const int64_t sums = (tokens + 128 * sentences) * float_by_head * (round_up(depth, 32) + 1);
    return {tokens * float_by_head, sums + 3 * tokens * row};
  }
  const int64_t sum_row = float_by_head * round_up(depth, 64);
  if (layout.dropout.rate == 0) {
    return {sentences * round_up(longest, 32) * float_by_head,
            sentences * round_up(longest, 64) * sum_row + 3 * tokens * row};
  }
  // One group at a time: its padded inputs and output, and the gradients of all four.
  const int64_t length = divide_rounding_up(tokens, sentences);
  const int64_t together =
      std::clamp<int64_t>(kMaxGroupElements / (length * std::max(length * layout.heads, width)), 1, sentences);
  return {0, together * (round_up(length, 64) * sum_row + 8 * length * row)};
}

}  // namespace nmt
