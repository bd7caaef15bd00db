#include "ops/portable_attention.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/portable_dropout.h"

// ATen has no packed attention for every device, so sentences of like length are padded together, a group at a time.
namespace nmt::portable {
namespace {

// Bounds a group's padded scores and tokens, so that memory doesn't depend on the mix of lengths.
constexpr int64_t kMaxGroupElements = int64_t{1} << 23;

int32_t length_of(std::span<const int32_t> offsets, int32_t sentence) {
  return offsets[sentence + 1] - offsets[sentence];
}

std::vector<std::vector<int32_t>> group_by_length(const AttentionLayout& layout, int64_t width) {
  const auto length = [&](int32_t i) {
    return std::max(length_of(layout.query_offsets, i), length_of(layout.key_offsets, i));
  };
  std::vector<int32_t> order(layout.query_offsets.size() - 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), length);
  std::vector<std::vector<int32_t>> groups;
  for (const int32_t sentence : order) {
    const int64_t padded = groups.empty() ? 0 : length(groups.back().front());
    if (groups.empty() || 2 * int64_t{length(sentence)} < padded ||
        (std::ssize(groups.back()) + 1) * padded * std::max(padded * layout.heads, width) > kMaxGroupElements) {
      groups.emplace_back();
    }
    groups.back().push_back(sentence);
  }
  return groups;
}

// One side of a group: between packed [tokens, width] and padded [sentences, heads, length, depth].
class Padding {
 public:
  Padding(std::span<const int32_t> offsets, const std::vector<int32_t>& sentences, int64_t heads, c10::Device device)
      : heads_(heads) {
    int32_t longest = 0;
    for (const int32_t sentence : sentences) longest = std::max(longest, length_of(offsets, sentence));
    std::vector<int32_t> tokens;
    std::vector<int32_t> lengths;
    std::vector<int32_t> real_slots;
    for (const int32_t sentence : sentences) {
      lengths.push_back(length_of(offsets, sentence));
      for (int32_t position = 0; position < longest; ++position) {
        if (position < lengths.back()) real_slots.push_back(static_cast<int32_t>(tokens.size()));
        tokens.push_back(offsets[sentence] + std::min(position, lengths.back() - 1));
      }
    }
    tokens_ = upload(tokens, device).view({-1, longest});
    real_slots_ = upload(real_slots, device);
    positions_ = at::arange(longest, tokens_.options());
    is_filler_ = positions_.ge(upload(lengths, device).unsqueeze(1));
  }

  Tensor pad(const Tensor& packed) const {
    return packed.index_select(0, tokens_.flatten())
        .view({tokens_.size(0), tokens_.size(1), heads_, -1})
        .transpose(1, 2);
  }

  void unpad(const Tensor& padded, const Tensor& packed) const {
    packed.index_copy_(0, tokens_.flatten().index_select(0, real_slots_).to(at::kLong),
                       padded.transpose(1, 2).reshape({tokens_.numel(), -1}).index_select(0, real_slots_));
  }

  const Tensor& positions() const { return positions_; }
  // These two are [sentences, 1, length, 1].
  Tensor tokens() const { return tokens_.unsqueeze(1).unsqueeze(3); }
  Tensor is_filler() const { return is_filler_.unsqueeze(1).unsqueeze(3); }

 private:
  int64_t heads_;
  Tensor tokens_;  // [sentences, length]; a filler repeats its sentence's last token.
  Tensor real_slots_;
  Tensor positions_;
  Tensor is_filler_;
};

struct Group {
  Group(const QueryKeyValue& input, const AttentionLayout& layout, const std::vector<int32_t>& sentences)
      : query_side(layout.query_offsets, sentences, layout.heads, input.queries.device()),
        key_side(layout.key_offsets, sentences, layout.heads, input.queries.device()),
        queries(query_side.pad(input.queries)),
        keys(key_side.pad(input.keys)),
        values(key_side.pad(input.values)),
        scale(1 / std::sqrt(queries.size(3))) {
    const Tensor scores = queries.matmul(keys.mT()).mul_(scale).masked_fill_(key_side.is_filler().mT(), -INFINITY);
    if (layout.causal) scores.masked_fill_(key_side.positions().gt(query_side.positions().unsqueeze(1)), -INFINITY);
    probabilities = scores.softmax(3);
    weights = probabilities;
    if (layout.dropout.rate == 0) return;
    const Tensor heads = at::arange(layout.heads, key_side.positions().options()).view({-1, 1, 1});
    const Tensor columns = heads.mul(1 << kernels::kHeadShift).add(key_side.positions());
    weights = dropout_factors(layout.dropout, query_side.tokens(), columns).mul_(probabilities);
  }

  Padding query_side;
  Padding key_side;
  Tensor queries;
  Tensor keys;
  Tensor values;
  double scale;
  Tensor probabilities;  // [sentences, heads, queries, keys]
  Tensor weights;        // The same after dropout.
};

}  // namespace

Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout) {
  Tensor context = input.queries.new_empty(input.queries.sizes());
  for (const auto& sentences : group_by_length(layout, context.size(1))) {
    const Group group(input, layout, sentences);
    group.query_side.unpad(group.weights.matmul(group.values), context);
  }
  return context;
}

void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                        const QueryKeyValue& gradients) {
  for (const auto& sentences : group_by_length(layout, context_gradient.size(1))) {
    const Group group(input, layout, sentences);
    const Tensor padded_gradient = group.query_side.pad(context_gradient).masked_fill_(group.query_side.is_filler(), 0);
    group.key_side.unpad(group.weights.mT().matmul(padded_gradient), gradients.values);
    const Tensor scores_gradient = padded_gradient.matmul(group.values.mT()).mul_(group.weights);
    scores_gradient.addcmul_(group.probabilities, scores_gradient.sum(3, /*keepdim=*/true), -1).mul_(group.scale);
    group.query_side.unpad(scores_gradient.matmul(group.keys), gradients.queries);
    group.key_side.unpad(scores_gradient.mT().matmul(group.queries), gradients.keys);
  }
}

Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads) {
  const int64_t count = queries.size(0);
  const int64_t longest = visible.rows.size(1);
  const int64_t depth = queries.size(1) / heads;
  // [key or value, queries, heads, longest, depth]
  const Tensor gathered =
      cache.index_select(0, visible.rows.flatten()).view({count, longest, 2, heads, depth}).permute({2, 0, 3, 1, 4});
  const Tensor unseen = at::arange(longest, visible.counts.options()).ge(visible.counts.view({count, 1, 1, 1}));
  const Tensor scores = queries.reshape({count, heads, 1, depth}).matmul(gathered[0].mT()).mul_(1 / std::sqrt(depth));
  return scores.masked_fill_(unseen, -INFINITY).softmax(3).matmul(gathered[1]).reshape({count, -1});
}

}  // namespace nmt::portable
