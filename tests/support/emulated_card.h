#pragma once

#include "ops/fused_attention.h"
#include "ops/gpu_ops.h"
#include "ops/selection.h"

namespace nmt {

// ops/gpu_ops.cc and kernels/gpu, compiled for the CPU.
std::unique_ptr<Ops> make_emulated_gpu_ops(c10::Device device, Launcher launcher);

inline std::unique_ptr<Ops> emulated_gpu_ops() {
  return make_emulated_gpu_ops(at::kCPU, [](const auto& launch) { launch(nullptr); });
}

// A card's fast forms, all but cuBLAS.
inline std::vector<FastForm> emulated_card_forms(bool has_flash) {
  return {{emulated_gpu_ops(),
           {OpsPath::kPointwise, OpsPath::kNorm, OpsPath::kLoss, OpsPath::kDecoding, OpsPath::kOptimizer}},
          {has_flash ? make_flash_attention(at::kCPU) : make_efficient_attention(at::kCPU), {OpsPath::kAttention}}};
}

}  // namespace nmt
