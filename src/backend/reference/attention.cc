#include "backend/reference/attention.h"

#include <ATen/ops/arange.h>

#include <cmath>

#include "backend/reference/dropout.h"
#include "backend/reference/padding.h"

namespace nmt::reference {
namespace {

// What depends on a key's distance from its query, for tensors of [sentences, heads, queries, ...].
class Distances {
 public:
  // `offsets` is [queries, keys]: a key's position less the query's.
  Distances(const Tensor& offsets, const AttentionScoring& scoring)
      : scoring_(scoring), rows_(scoring.relative.keys.defined() ? scoring.relative.keys.size(0) : 0) {
    const int64_t farthest = scoring.farthest();
    if (farthest > 0) index_ = offsets.add(farthest).clamp_(0, 2 * farthest).to(at::kLong);
  }

  Tensor scores(const Tensor& queries, const Tensor& keys) const {
    Tensor scores = dot(queries, keys, scoring_.relative.keys).mul_(scoring_.scale(queries.size(3)));
    if (const Tensor& table = scoring_.bias.table; table.defined())
      scores.add_(table.index_select(0, buckets()).t().unflatten(1, index_.sizes()));
    return scores;
  }

  void add_bias_gradient(const Tensor& scores_gradient) const {
    if (const Tensor& table_gradient = scoring_.bias.table_gradient; table_gradient.defined())
      table_gradient.index_add_(0, buckets(), scores_gradient.sum(0).flatten(1).t());
  }

  // vectors * others^T, with the table's rows added to `others`.
  Tensor dot(const Tensor& vectors, const Tensor& others, const Tensor& table) const {
    const Tensor products = vectors.matmul(others.mT());
    return rows_ == 0 ? products : products.add_(vectors.matmul(table.t()).gather(3, index_.expand_as(products)));
  }

  // weights * others, likewise.
  Tensor mix(const Tensor& weights, const Tensor& others, const Tensor& table) const {
    const Tensor mixed = weights.matmul(others);
    return rows_ == 0 ? mixed : mixed.add_(by_row(weights).matmul(table));
  }

  void add_gradient(const Tensor& weights, const Tensor& vectors, const Tensor& table_gradient) const {
    if (table_gradient.defined()) table_gradient.addmm_(by_row(weights).flatten(0, 2).t(), vectors.flatten(0, 2));
  }

 private:
  Tensor buckets() const { return scoring_.bias.buckets.index_select(0, index_.flatten()); }

  Tensor by_row(const Tensor& weights) const {
    return weights.new_zeros({weights.size(0), weights.size(1), weights.size(2), rows_})
        .scatter_add_(3, index_.expand_as(weights), weights);
  }

  const AttentionScoring& scoring_;
  int64_t rows_;  // Of the relative positions' tables.
  Tensor index_;
};

struct Group {
  Group(const QueryKeyValue& input, const AttentionLayout& layout, const PaddedGroup& padding)
      : query_side(padding.queries),
        key_side(padding.keys),
        queries(query_side.pad(input.queries).to(at::kFloat)),
        keys(key_side.pad(input.keys).to(at::kFloat)),
        values(key_side.pad(input.values).to(at::kFloat)),
        scale(layout.scoring.scale(queries.size(3))),
        distances(key_side.positions().sub(query_side.positions().unsqueeze(1)), layout.scoring) {
    const Tensor scores = distances.scores(queries, keys).masked_fill_(key_side.is_filler().mT(), -INFINITY);
    if (layout.causal) scores.masked_fill_(key_side.positions().gt(query_side.positions().unsqueeze(1)), -INFINITY);
    probabilities = scores.softmax(3);
    weights = probabilities;
    if (layout.dropout.rate == 0) return;
    const Tensor heads = at::arange(layout.heads, key_side.positions().options()).view({-1, 1, 1});
    const Tensor columns = heads.mul(1 << kernels::kHeadShift).add(key_side.positions());
    weights = dropout_mask_values(layout.dropout, query_side.tokens(), columns).mul_(probabilities);
  }

  const Padding& query_side;
  const Padding& key_side;
  Tensor queries;
  Tensor keys;
  Tensor values;
  double scale;
  Distances distances;
  Tensor probabilities;  // [sentences, heads, queries, keys]
  Tensor weights;        // The same after dropout.
};

}  // namespace

Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout) {
  const RelativePositions& relative = layout.scoring.relative;
  Tensor context = input.queries.new_empty(input.queries.sizes());
  for (const auto groups = padded_groups(layout, input.queries); const PaddedGroup& padding : *groups) {
    const Group group(input, layout, padding);
    group.query_side.unpad(group.distances.mix(group.weights, group.values, relative.values), context);
  }
  return context;
}

void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                        const QueryKeyValue& gradients) {
  const RelativePositions& relative = layout.scoring.relative;
  for (const auto groups = padded_groups(layout, input.queries); const PaddedGroup& padding : *groups) {
    const Group group(input, layout, padding);
    const Tensor padded_gradient =
        group.query_side.pad(context_gradient).to(at::kFloat).masked_fill_(group.query_side.is_filler(), 0);
    group.key_side.unpad(group.weights.mT().matmul(padded_gradient), gradients.values);
    const Tensor scores_gradient =
        group.distances.dot(padded_gradient, group.values, relative.values).mul_(group.weights);
    scores_gradient.addcmul_(group.probabilities, scores_gradient.sum(3, /*keepdim=*/true), -1);
    group.distances.add_bias_gradient(scores_gradient);
    scores_gradient.mul_(group.scale);
    group.query_side.unpad(group.distances.mix(scores_gradient, group.keys, relative.keys), gradients.queries);
    group.key_side.unpad(scores_gradient.mT().matmul(group.queries), gradients.keys);
    group.distances.add_gradient(group.weights, padded_gradient, relative.value_gradients);
    group.distances.add_gradient(scores_gradient, group.queries, relative.key_gradients);
  }
}

Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                        const AttentionScoring& scoring) {
  const RelativePositions& relative = scoring.relative;
  const int64_t count = queries.size(0);
  const int64_t longest = visible.rows.size(1);
  const int64_t depth = queries.size(1) / heads;
  // [key or value, queries, heads, longest, depth]
  const Tensor gathered = cache.index_select(0, visible.rows.flatten())
                              .to(at::kFloat)
                              .view({count, longest, 2, heads, depth})
                              .permute({2, 0, 3, 1, 4});
  const Tensor positions = at::arange(longest, visible.counts.options());
  const Distances distances(positions.sub(longest - 1).unsqueeze(0), scoring);
  const Tensor weights = distances.scores(queries.to(at::kFloat).reshape({count, heads, 1, depth}), gathered[0])
                             .masked_fill_(positions.ge(visible.counts.view({count, 1, 1, 1})), -INFINITY)
                             .softmax(3);
  return distances.mix(weights, gathered[1], relative.values).reshape({count, -1}).to(queries.dtype());
}

}  // namespace nmt::reference
