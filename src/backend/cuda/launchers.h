#pragma once

#include "backend/kernels.h"

// The steps between a GPU's GEMMs, each as one pass over memory. They take the CPU's jobs, with pointers to
// device memory, and draw the same dropout masks. Each call queues work on a stream and returns.
namespace nmt::kernels::gpu {

using Stream = void*;

constexpr int64_t kMostCachedDepth = 256;

void activate(const Activate& job, Stream stream);
void activate_backward(const ActivateBackward& job, Stream stream);
void rotate(const Rotate& job, Stream stream);
void layer_norm(const LayerNorm& job, Stream stream);
void layer_norm_backward(const LayerNormBackward& job, Stream stream);
void cached_attention(const CachedAttention& job, Stream stream);
void cross_entropy(const CrossEntropy& job, Stream stream);
void add_squares(const float* values, int64_t count, double* sum, Stream stream);

}  // namespace nmt::kernels::gpu
