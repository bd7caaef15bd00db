#pragma once

#include "ops/ops.h"

// LibTorch's fused attention for cards. Both need a head depth that is a multiple of 8, and fewer than 65,536
// sentences. Their dropout masks are LibTorch's, seeded from ours, so a recomputed sublayer draws the same.
namespace nmt {

// 16 bits only, from compute capability 8.0, and a head depth of at most 192.
std::unique_ptr<Ops> make_flash_attention(c10::Device device);

std::unique_ptr<Ops> make_efficient_attention(c10::Device device);

}  // namespace nmt
