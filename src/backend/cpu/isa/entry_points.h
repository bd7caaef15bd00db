#pragma once

#include "backend/kernels.h"

// The members of KernelSet, for one instruction set. A job passed by value is one that the compiler knows the stores
// can't change.
namespace nmt::kernels::NMT_ISA {

void gemm(const Gemm& job);
int64_t pack_whole_right(const Gemm& job, float* packed);
void mirror(Matrix matrix, int64_t size);
void activate(const Activate& job);
void activate_backward(const ActivateBackward& job);
void rotate(Rotate job);
void layer_norm(LayerNorm job);
void layer_norm_backward(LayerNormBackward job);
void attention(const Attention& job, const Matrix& context);
void attention_backward(const Attention& job, const AttentionGradients& gradients);
void cached_attention(CachedAttention job);
void cross_entropy(CrossEntropy job);
void paired_cross_entropy(PairedCrossEntropy pair);
void listed_logits(ListedLogits job);
void top_log_probabilities(const TopLogProbabilities& job);
void adam(AdamStep job);
void compact_step(CompactStep job);
void widen(Widen job);
double sum_of_squares(const float* values, int64_t count);
void combine(Combine job);

}  // namespace nmt::kernels::NMT_ISA
