#pragma once

#include <array>
#include <optional>
#include <set>

#include "backend/backend.h"

namespace nmt {

// The groups of operations that are tested, and replaced, together.
enum class OpGroup : uint8_t { kGemm, kEmbedding, kPointwise, kNorm, kAttention, kLoss, kDecoding, kOptimizer };

constexpr std::array<std::string_view, 8> kOpGroupNames = {"products",  "embedding", "pointwise", "norm",
                                                           "attention", "loss",      "decoding",  "optimizer"};

// What the operations will be used for.
struct BackendUse {
  c10::Device device = c10::kCPU;
  at::ScalarType type = at::kFloat;
  std::set<int64_t> head_depths = {64};
};

// Compares one group of `backend` with the reference on the CPU, in values and gradients. Says what is wrong,
// if anything is.
std::optional<std::string> self_test(OpGroup group, Backend& backend, const BackendUse& use);

// The part of attention's self-test that holds for the masks of any key.
std::optional<std::string> check_attention_dropout(Backend& backend, const BackendUse& use, uint64_t key);

}  // namespace nmt
