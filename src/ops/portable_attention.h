#pragma once

#include "ops/ops.h"

// The attention methods of the portable Ops.
namespace nmt::portable {

Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout);
void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                        const QueryKeyValue& gradients);
Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads);

}  // namespace nmt::portable
