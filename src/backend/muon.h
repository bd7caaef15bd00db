#pragma once

#include <functional>

#include "backend/backend.h"

// Muon (Jordan and others, 2024): Nesterov momentum, made nearly orthogonal by Newton-Schulz steps.
namespace nmt::muon {

constexpr int kSteps = 5;

// A step is X = kLinear X + (kCubic A + kQuintic A^2) X, with A = X X^T.
constexpr float kLinear = 3.4445F;
constexpr float kCubic = -4.7750F;
constexpr float kQuintic = 2.0315F;
constexpr float kSmallestNorm = 1e-20F;

// Gives the update about the size of Adam's, so that both take one rate (Liu and others, 2025).
inline double update_scale(const Tensor& matrix) { return 0.2 * std::sqrt(std::max(matrix.size(0), matrix.size(1))); }

// The scratch space for one matrix, in floats. Fused kernels need no `wide` copy, so more matrices fit.
int64_t workspace_floats(int64_t rows, int64_t columns, at::ScalarType type, bool with_wide = true);

// Room for `count` matrices of one shape, cut from the start of `space`. All are [count, rows, columns].
struct Scratch {
  Scratch(Tensor space, int64_t count, const Tensor& like, at::ScalarType type, bool with_wide = true);

  Tensor wide, norms;  // Float32.
  Tensor current, next, gram, polynomial;
};

// Matrices of one shape go through the GEMMs together, as many as the workspace holds.
std::vector<std::vector<MuonMatrix>> batches(std::span<const MuonMatrix> matrices, const MuonParams& params,
                                             bool with_wide, int64_t most = INT64_MAX);

// result = factor * left * right + addend_factor * addend, for batches. The addend is optional.
using Multiply = std::function<void(const Tensor& left, const Tensor& right, float factor, const Tensor& addend,
                                    float addend_factor, const Tensor& result)>;

// In place of scratch.current, whose matrices have a norm of 1.
void orthogonalize(Scratch& scratch, const Multiply& multiply);

void step_on_cpu(const kernels::KernelSet& kernels, std::span<const MuonMatrix> matrices, const MuonParams& params,
                 const ClipOrSkip& clip);

// `divisor` and `skip` are ClipOrSkip's verdict, as float32 scalars on the device. Both are overwritten.
void reference_step(std::span<const MuonMatrix> matrices, const MuonParams& params, const Tensor& divisor,
                    const Tensor& skip);

}  // namespace nmt::muon
