#pragma once

#include "backend/backend.h"

// The attention methods of the reference Backend.
namespace nmt::reference {

Tensor attention(const QueryKeyValue& input, const AttentionLayout& layout);
void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, const Tensor& context_gradient,
                        const QueryKeyValue& gradients);
Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                        const AttentionScoring& scoring);

}  // namespace nmt::reference
