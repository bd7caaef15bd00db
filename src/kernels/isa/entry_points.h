#pragma once

#include "kernels/kernels.h"

// The members of KernelSet, for one instruction set.
namespace nmt::kernels::NMT_ISA {

void activate(const Activate& job);
void activate_backward(const ActivateBackward& job);
void layer_norm(const LayerNorm& job);
void layer_norm_backward(const LayerNormBackward& job);
void attention(const AttentionHead& head, float* context);
void attention_backward(const AttentionHead& head, const AttentionGradients& gradients);
void cached_attention(const CachedAttention& job);
double cross_entropy(const CrossEntropy& job);
void top_log_probabilities(const TopLogProbabilities& job);
void adam(const AdamStep& job);
double sum_of_squares(const float* values, int64_t count);
void add_scaled(const float* addend, const float* input, float scale, float* output, int64_t count);

}  // namespace nmt::kernels::NMT_ISA
