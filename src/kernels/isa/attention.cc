#include "kernels/isa/entry_points.h"
#include "kernels/isa/small_product.h"

// Queries go in blocks, and backward computes a block's probabilities again, so no attention matrix is ever kept.
namespace nmt::kernels::NMT_ISA {
namespace {

float score_scale(int64_t depth) { return 1 / __builtin_sqrtf(static_cast<float>(depth)); }

// Softmax of scale * row[0, visible), in place. The rest of the row, up to `padded`, becomes zero.
void softmax(float* row, int64_t visible, int64_t padded, float scale) {
  const auto load = [&](int64_t at) {
    return FirstLanes{visible - at}.or_else(AllLanes::load(row + at) * scale, kLowest);
  };
  Floats top = splat(kLowest);
  for (int64_t at = 0; at < visible; at += kLanes) top = larger(top, load(at));
  const float maximum = max_of(top);
  Floats total{};
  for (int64_t at = 0; at < visible; at += kLanes) {
    const Floats weight = exp_of_negative(load(at) - maximum);
    total += weight;
    AllLanes::store(row + at, weight);
  }
  const float inverse = 1 / sum_of(total);
  for (int64_t at = 0; at < padded; at += kLanes) {
    AllLanes::store(row + at, at < visible ? AllLanes::load(row + at) * inverse : Floats{});
  }
}

// A head's scratch space. Every row has one column for each key, padded to whole vectors.
struct Workspace {
  explicit Workspace(const AttentionHead& head)
      : stride(round_up_to_lanes(head.key_count)),
        keys(head.scratch),
        values(keys + head.depth * stride),
        weights(values + head.depth * stride),
        score_gradients(weights + kAttentionQueryBlock * stride) {}

  int64_t stride;
  float* keys;             // [depth, stride]
  float* values;           // [depth, stride]
  float* weights;          // [block, stride]
  float* score_gradients;  // [block, stride]
};

struct QueryBlock {
  QueryBlock(const AttentionHead& head, int64_t first_query)
      : first(first_query),
        rows(smaller(kAttentionQueryBlock, head.query_count - first)),
        keys(head.causal ? first + rows : head.key_count),
        padded_keys(round_up_to_lanes(keys)) {}

  int64_t first;
  int64_t rows;
  int64_t keys;  // Those that any of its queries sees.
  int64_t padded_keys;
};

void transpose(const AttentionHead& head, const float* from, float* to, int64_t stride) {
  const int64_t depth = head.depth;
  for (int64_t d = 0; d < depth; ++d) AllLanes::store(to + (d + 1) * stride - kLanes, Floats{});
  for (int64_t key = 0; key < head.key_count; ++key) {
    const float* row = from + key * head.key_value_stride;
#pragma GCC unroll 8
    for (int64_t d = 0; d < depth; ++d) to[d * stride + key] = row[d];
  }
}

void compute_probabilities(const AttentionHead& head, const Workspace& space, const QueryBlock& block) {
  multiply({head.queries + block.first * head.query_stride, head.query_stride, 1, space.keys, space.stride,
            space.weights, space.stride, block.rows, block.padded_keys, head.depth, false});
  const float scale = score_scale(head.depth);
  for (int64_t row = 0; row < block.rows; ++row) {
    softmax(space.weights + row * space.stride, head.causal ? block.first + row + 1 : block.keys, block.padded_keys,
            scale);
  }
}

// Turns one row of gradients of the dropped-out weights into those of the scores, and applies dropout to the weights.
void softmax_backward(float* weights, float* gradients, int64_t padded, const RowDropout& dropout, float scale) {
  Floats weighted{};
  for (int64_t at = 0; at < padded; at += kLanes) {
    weighted += AllLanes::load(weights + at) * dropout.factors(at) * AllLanes::load(gradients + at);
  }
  const float mean = sum_of(weighted);
  for (int64_t at = 0; at < padded; at += kLanes) {
    const Floats probabilities = AllLanes::load(weights + at);
    const Floats dropped = probabilities * dropout.factors(at);
    AllLanes::store(gradients + at, (dropped * AllLanes::load(gradients + at) - probabilities * mean) * scale);
    AllLanes::store(weights + at, dropped);
  }
}

}  // namespace

void attention(const AttentionHead& head, float* context) {
  const Workspace space(head);
  transpose(head, head.keys, space.keys, space.stride);
  for (int64_t first = 0; first < head.query_count; first += kAttentionQueryBlock) {
    const QueryBlock block(head, first);
    compute_probabilities(head, space, block);
    for (int64_t row = 0; row < block.rows && head.dropout.threshold != 0; ++row) {
      const RowDropout dropout(head.dropout, first + row, head.head << kHeadShift);
      float* weights = space.weights + row * space.stride;
      for (int64_t at = 0; at < block.padded_keys; at += kLanes) {
        AllLanes::store(weights + at, AllLanes::load(weights + at) * dropout.factors(at));
      }
    }
    multiply({space.weights, space.stride, 1, head.values, head.key_value_stride, context + first * head.context_stride,
              head.context_stride, block.rows, head.depth, block.keys, false});
  }
}

void attention_backward(const AttentionHead& head, const AttentionGradients& gradients) {
  const Workspace space(head);
  transpose(head, head.keys, space.keys, space.stride);
  transpose(head, head.values, space.values, space.stride);
  const float scale = score_scale(head.depth);
  // The last block sees every key, so it goes first and writes the key and value gradients that the others add to.
  const int64_t last = (head.query_count - 1) / kAttentionQueryBlock * kAttentionQueryBlock;
  for (int64_t first = last; first >= 0; first -= kAttentionQueryBlock) {
    const QueryBlock block(head, first);
    const float* context_gradient = gradients.context + first * head.context_stride;
    compute_probabilities(head, space, block);
    multiply({context_gradient, head.context_stride, 1, space.values, space.stride, space.score_gradients, space.stride,
              block.rows, block.padded_keys, head.depth, false});
    for (int64_t row = 0; row < block.rows; ++row) {
      softmax_backward(space.weights + row * space.stride, space.score_gradients + row * space.stride,
                       block.padded_keys, RowDropout(head.dropout, first + row, head.head << kHeadShift), scale);
    }
    multiply({space.score_gradients, space.stride, 1, head.keys, head.key_value_stride,
              gradients.queries + first * head.query_stride, head.query_stride, block.rows, head.depth, block.keys,
              false});
    multiply({space.score_gradients, 1, space.stride, head.queries + first * head.query_stride, head.query_stride,
              gradients.keys, head.key_value_stride, block.keys, head.depth, block.rows, first != last});
    multiply({space.weights, 1, space.stride, context_gradient, head.context_stride, gradients.values,
              head.key_value_stride, block.keys, head.depth, block.rows, first != last});
  }
}

void cached_attention(const CachedAttention& job) {
  const int64_t width = job.heads * job.depth;
  const auto cached = [&](int64_t key) { return job.cache + 2 * width * job.cache_rows[key]; };
  for (int64_t start = 0; start < width; start += job.depth) {
    for (int64_t key = 0; key < job.key_count; ++key) {
      Floats dot{};
      for_each_vector(job.depth, [&](int64_t d, auto lanes) {
        dot += lanes.load(job.query + start + d) * lanes.load(cached(key) + start + d);
      });
      job.scratch[key] = sum_of(dot);
    }
    softmax(job.scratch, job.key_count, round_up_to_lanes(job.key_count), score_scale(job.depth));
    for_each_vector(job.depth, [&](int64_t d, auto lanes) {
      Floats sum{};
      for (int64_t key = 0; key < job.key_count; ++key)
        sum += job.scratch[key] * lanes.load(cached(key) + width + start + d);
      lanes.store(job.context + start + d, sum);
    });
  }
}

}  // namespace nmt::kernels::NMT_ISA
