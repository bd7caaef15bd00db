#include "ops/portable_attention.h"

#include <ATen/ops/arange.h>

#include <cmath>

#include "ops/padding.h"
#include "ops/portable_dropout.h"

namespace nmt::portable {
namespace {

struct Group {
  Group(const QueryKeyValue& input, const AttentionLayout& layout, const std::vector<int32_t>& sentences)
      : query_side(layout.query_offsets, sentences, layout.heads, input.queries.device()),
        key_side(layout.key_offsets, sentences, layout.heads, input.queries.device()),
        queries(query_side.pad(input.queries).to(at::kFloat)),
        keys(key_side.pad(input.keys).to(at::kFloat)),
        values(key_side.pad(input.values).to(at::kFloat)),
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
    const Tensor padded_gradient =
        group.query_side.pad(context_gradient).to(at::kFloat).masked_fill_(group.query_side.is_filler(), 0);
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
  const Tensor gathered = cache.index_select(0, visible.rows.flatten())
                              .to(at::kFloat)
                              .view({count, longest, 2, heads, depth})
                              .permute({2, 0, 3, 1, 4});
  const Tensor unseen = at::arange(longest, visible.counts.options()).ge(visible.counts.view({count, 1, 1, 1}));
  const Tensor scores =
      queries.to(at::kFloat).reshape({count, heads, 1, depth}).matmul(gathered[0].mT()).mul_(1 / std::sqrt(depth));
  return scores.masked_fill_(unseen, -INFINITY).softmax(3).matmul(gathered[1]).reshape({count, -1}).to(queries.dtype());
}

}  // namespace nmt::portable
