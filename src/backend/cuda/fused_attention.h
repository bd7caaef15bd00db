#pragma once

#include "backend/backend.h"

// LibTorch's fused attention for GPUs. Both need fewer than 65,536 sentences.
// Their dropout masks are LibTorch's, seeded from ours, so a recomputed sublayer draws the same.
namespace nmt {

enum class FusedAttention : uint8_t { kFlash, kEfficient };

inline bool can_fuse_attention(int64_t head_depth, const AttentionScoring& scoring) {
  return head_depth > 0 && head_depth % 8 == 0 && !scoring.depends_on_distance();
}

// Those that a GPU can run, best first. NMT_TRAIN_ATTENTION=efficient leaves what an RTX 20 has.
std::vector<FusedAttention> fused_attention_for(int capability, at::ScalarType type, int64_t head_depth);

std::unique_ptr<Backend> make_fused_attention(FusedAttention kernel, c10::Device device);

// Bytes that one attention takes inside LibTorch, beyond its inputs, its output and their gradients.
struct AttentionMemory {
  int64_t saved = 0;      // From forward to backward. If there are any, the output is kept too.
  int64_t workspace = 0;  // During backward.
};

AttentionMemory attention_memory(FusedAttention kernel, const Tensor& queries, const AttentionLayout& layout);

}  // namespace nmt
