#pragma once

#include <array>
#include <optional>
#include <set>

#include "backend/backend.h"

namespace nmt {

// The groups of operations that are tested, and replaced, together. The last is a GPU's way of taking ReLU's backward
// into a GEMM. It works with the groups before it, and they do its work where it is left out.
enum class OpGroup : uint8_t { kGemm, kEmbedding, kPointwise, kNorm, kAttention, kLoss, kDecoding, kOptimizer, kRelu };

constexpr std::array<std::string_view, 9> kOpGroupNames = {"products", "embedding", "pointwise", "norm", "attention",
                                                           "loss",     "decoding",  "optimizer", "relu"};

// The sizes of a model's operations. The defaults are the base model's.
struct OpShapes {
  int64_t width = 512;
  int64_t heads = 8;
  int64_t depth = 64;
  int64_t ffn_width = 2048;
  int64_t classes = 32000;
};

// What the operations will be used for.
struct BackendUse {
  c10::Device device = c10::kCPU;
  at::ScalarType type = at::kFloat;
  std::set<int64_t> head_depths = {64};
  std::optional<OpShapes> timed_on;  // Without it nothing is timed, and the first backend that passes is taken.
};

// Compares one group of `backend` with the reference on the CPU, in values and gradients. Says what is wrong,
// if anything is.
std::optional<std::string> self_test(OpGroup group, Backend& backend, const BackendUse& use);

}  // namespace nmt
