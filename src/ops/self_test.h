#pragma once

#include <array>
#include <optional>

#include "ops/ops.h"

namespace nmt {

// The groups of operations that are tested, and replaced, together.
enum class OpsPath : uint8_t { kProducts, kEmbedding, kPointwise, kNorm, kAttention, kLoss, kDecoding, kOptimizer };

constexpr std::array<std::string_view, 8> kOpsPathNames = {"products",  "embedding", "pointwise", "norm",
                                                           "attention", "loss",      "decoding",  "optimizer"};

// What the operations will be used for.
struct OpsUse {
  c10::Device device = c10::kCPU;
  at::ScalarType type = at::kFloat;
  int64_t head_depth = 64;
};

// Compares one path of `ops` with the portable reference on the CPU, in values and gradients. Says what is wrong, if
// anything is.
std::optional<std::string> self_test(OpsPath path, Ops& ops, const OpsUse& use);

// The part of attention's self-test that holds for the masks of any key.
std::optional<std::string> check_attention_dropout(Ops& ops, const OpsUse& use, uint64_t key);

}  // namespace nmt
