#include "backend/muon.h"

#include <ATen/Context.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/bmm.h>
#include <c10/util/ScopeExit.h>

#include <atomic>
#include <map>

#include "backend/cpu/gemm.h"
#include "backend/cpu/partition.h"
#include "backend/raw_views.h"
#include "backend/tensor_lists.h"
#include "base/units.h"

namespace nmt::muon {
namespace {

constexpr int64_t kLineFloats = 16;

int64_t floats_for(int64_t elements, at::ScalarType type) {
  return divide_rounding_up(elements * static_cast<int64_t>(c10::elementSize(type)), kLineFloats * 4) * kLineFloats;
}

void step_one(const kernels::KernelSet& kernels, const MuonMatrix& matrix, const MuonParams& params,
              double gradient_scale, const Tensor& space) {
  const auto combine = [&](const Tensor& first, double first_factor, const Tensor& second, double second_factor,
                           const Tensor& output) {
    kernels.combine({rows_from(first), static_cast<float>(first_factor), rows_from(second),
                     static_cast<float>(second_factor), rows_from(output), output.size(0), output.size(1)});
  };
  const Scratch scratch(space, 1, matrix.gradients, params.type);
  Tensor current = scratch.current[0];
  Tensor next = scratch.next[0];
  const Tensor gram = scratch.gram[0];
  const Tensor polynomial = scratch.polynomial[0];
  const Tensor& direction = matrix.gradients;
  if (matrix.weights.defined()) {
    combine(matrix.momentum, params.momentum, matrix.gradients, gradient_scale, matrix.momentum);
    combine(matrix.momentum, params.momentum, matrix.gradients, gradient_scale, direction);
  }
  const double norm = std::sqrt(kernels.sum_of_squares(row_of(direction), direction.numel()));
  combine(direction, 1 / (norm + kSmallestNorm), direction, 0, current);
  const bool is_wide = current.size(0) <= current.size(1);
  for (int step = 0; step < kSteps; ++step) {
    cpu_symmetric_gemm(kernels, is_wide ? current : current.t(), is_wide ? current.t() : current, gram);
    cpu_symmetric_gemm(kernels, gram, gram, polynomial);
    combine(gram, kCubic, polynomial, kQuintic, polynomial);
    combine(current, kLinear, current, 0, next);
    cpu_gemm(kernels, is_wide ? polynomial : current, is_wide ? current : polynomial, {}, next, next);
    std::swap(current, next);
  }
  if (!matrix.weights.defined()) return combine(current, update_scale(current), current, 0, matrix.gradients);
  combine(matrix.weights, 1 - params.learning_rate * params.weight_decay, current,
          -params.learning_rate * update_scale(current), matrix.weights);
}

void multiply_with_libtorch(const Tensor& left, const Tensor& right, float factor, const Tensor& addend,
                            float addend_factor, const Tensor& result) {
  Tensor out = result;
  at::baddbmm_out(out, addend.defined() ? addend : result, left, right, addend_factor, factor);
}

// In place of scratch.wide.
void orthogonalize_wide(Scratch& scratch) {
  at::Context& settings = at::globalContext();  // Float16 accumulation is only for the model's GEMMs.
  const auto restore = c10::make_scope_exit([&settings, before = settings.allowFP16AccumulationCuBLAS()] {
    settings.setAllowFP16AccumulationCuBLAS(before);
  });
  settings.setAllowFP16AccumulationCuBLAS(false);
  const Tensor flat = scratch.wide.view({scratch.wide.size(0), 1, -1});
  at::bmm_out(scratch.norms, flat, flat.mT());
  scratch.current.copy_(scratch.wide.div_(scratch.norms.sqrt_().add_(kSmallestNorm)));
  orthogonalize(scratch, multiply_with_libtorch);
  scratch.wide.copy_(scratch.current);
}

void replace_by_updates(std::span<const MuonMatrix> matrices, const MuonParams& params) {
  for (const std::span<const MuonMatrix> batch : batches(matrices, params, /*with_wide=*/true)) {
    Scratch scratch(params.workspace.flatten(), std::ssize(batch), batch[0].gradients, params.type);
    at::_foreach_copy_(scratch.wide.unbind(), each(batch, &MuonMatrix::gradients));
    orthogonalize_wide(scratch);
    const Tensor scale = scratch.norms.fill_(update_scale(batch[0].gradients));
    at::_foreach_copy_(each(batch, &MuonMatrix::gradients), scratch.wide.mul_(scale).unbind());
  }
}

}  // namespace

int64_t workspace_floats(int64_t rows, int64_t columns, at::ScalarType type, bool with_wide) {
  const int64_t side = std::min(rows, columns);
  return (with_wide ? floats_for(rows * columns, at::kFloat) + kLineFloats : 0) +
         2 * (floats_for(rows * columns, type) + floats_for(side * side, type));
}

Scratch::Scratch(Tensor space, int64_t count, const Tensor& like, at::ScalarType type, bool with_wide) {
  const auto take = [&](int64_t rows, int64_t columns, at::ScalarType stored) {
    const int64_t floats = floats_for(count * rows * columns, stored);
    const Tensor chunk = std::exchange(space, space.slice(0, floats)).narrow(0, 0, floats);
    return chunk.view(stored).narrow(0, 0, count * rows * columns).view({count, rows, columns});
  };
  const int64_t side = std::min(like.size(0), like.size(1));
  if (with_wide) {
    wide = take(like.size(0), like.size(1), at::kFloat);
    norms = take(1, 1, at::kFloat);
  }
  current = take(like.size(0), like.size(1), type);
  next = take(like.size(0), like.size(1), type);
  gram = take(side, side, type);
  polynomial = take(side, side, type);
}

std::vector<std::vector<MuonMatrix>> batches(std::span<const MuonMatrix> matrices, const MuonParams& params,
                                             bool with_wide, int64_t most) {
  std::vector<std::vector<MuonMatrix>> all;
  std::map<std::pair<int64_t, int64_t>, size_t> last_of_shape;
  for (const MuonMatrix& matrix : matrices) {
    const std::pair shape{matrix.gradients.size(0), matrix.gradients.size(1)};
    const int64_t room = params.workspace.numel() / workspace_floats(shape.first, shape.second, params.type, with_wide);
    if (!last_of_shape.contains(shape) || std::ssize(all[last_of_shape[shape]]) == std::min(room, most)) {
      last_of_shape[shape] = all.size();
      all.emplace_back();
    }
    all[last_of_shape[shape]].push_back(matrix);
  }
  return all;
}

void orthogonalize(Scratch& scratch, const Multiply& multiply) {
  const bool is_wide = scratch.current.size(1) <= scratch.current.size(2);
  for (int step = 0; step < kSteps; ++step) {
    const Tensor& current = scratch.current;
    multiply(is_wide ? current : current.mT(), is_wide ? current.mT() : current, 1, {}, 0, scratch.gram);
    multiply(scratch.gram, scratch.gram, kQuintic, scratch.gram, kCubic, scratch.polynomial);
    multiply(is_wide ? scratch.polynomial : current, is_wide ? current : scratch.polynomial, 1, current, kLinear,
             scratch.next);
    std::swap(scratch.current, scratch.next);
  }
}

// The matrices are many and small, so each thread takes whole ones.
void step_on_cpu(const kernels::KernelSet& kernels, std::span<const MuonMatrix> matrices, const MuonParams& params,
                 const ClipOrSkip& clip) {
  const double sum = *clip.sum_of_squares.data_ptr<double>();
  std::atomic<size_t> next = 0;
  Partition(params.workspace).run([&](int64_t part, int64_t, int64_t) {
    for (size_t i = next++; i < matrices.size(); i = next++) {
      if (!clip.skips(sum)) step_one(kernels, matrices[i], params, clip.gradient_scale(sum), params.workspace[part]);
      if (matrices[i].weights.defined()) matrices[i].gradients.zero_();
    }
  });
}

// A skipped step runs too, with factors that change nothing.
void reference_step(std::span<const MuonMatrix> matrices, const MuonParams& params, const Tensor& divisor,
                    const Tensor& skip) {
  if (!matrices.front().weights.defined()) return replace_by_updates(matrices, params);
  const Tensor& keep = skip.neg_().add_(1);
  const std::vector<Tensor> gradients = each(matrices, &MuonMatrix::gradients);
  const std::vector<Tensor> momenta = each(matrices, &MuonMatrix::momentum);
  for (const Tensor& gradient : gradients) gradient.nan_to_num_(0, 0, 0);
  at::_foreach_mul_(gradients, divisor.reciprocal_().nan_to_num_(0).mul_(keep));
  const auto unless_skipped = [&](double factor) { return divisor.copy_(keep).mul_(factor - 1).add_(1); };
  at::_foreach_mul_(momenta, unless_skipped(params.momentum));
  at::_foreach_add_(momenta, gradients);
  at::_foreach_add_(gradients, momenta, params.momentum);
  at::_foreach_mul_(each(matrices, &MuonMatrix::weights),
                    unless_skipped(1 - params.learning_rate * params.weight_decay));

  for (const std::span<const MuonMatrix> batch : batches(matrices, params, /*with_wide=*/true)) {
    Scratch scratch(params.workspace.flatten(), std::ssize(batch), batch[0].weights, params.type);
    at::_foreach_copy_(scratch.wide.unbind(), each(batch, &MuonMatrix::gradients));
    orthogonalize_wide(scratch);
    at::_foreach_add_(each(batch, &MuonMatrix::weights), scratch.wide.mul_(keep).unbind(),
                      -params.learning_rate * update_scale(batch[0].weights));
  }
  at::_foreach_zero_(gradients);
}

}  // namespace nmt::muon
