#pragma once

#include "backend/backend.h"
#include "data/batch.h"

// LibTorch's fused attention for GPUs. Both need a head depth that is a multiple of 8, and fewer than 65,536
// sentences. Their dropout masks are LibTorch's, seeded from ours, so a recomputed sublayer draws the same.
namespace nmt {

enum class FusedAttention : uint8_t { kFlash, kEfficient };

// Those that a GPU can run, best first. NMT_TRAIN_ATTENTION=efficient leaves what an RTX 20 has.
std::vector<FusedAttention> fused_attention_for(int capability, at::ScalarType type, int64_t head_depth);

std::unique_ptr<Backend> make_fused_attention(FusedAttention kernel, c10::Device device);

struct AttentionExtent {
  BatchExtent batch;
  int64_t heads = 1;
  int64_t head_depth = 0;
  at::ScalarType type = at::kFloat;
  bool has_dropout = false;
};

// Bytes that one attention takes inside LibTorch, beyond its inputs, its output and their gradients.
struct AttentionMemory {
  int64_t saved = 0;      // From forward to backward.
  int64_t workspace = 0;  // During backward.
};

AttentionMemory attention_memory(FusedAttention kernel, const AttentionExtent& extent);

}  // namespace nmt
