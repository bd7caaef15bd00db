#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

struct RowStatistics {
  float mean;
  float inverse_deviation;

  Floats normalize(Floats value) const { return (value - mean) * inverse_deviation; }
};

RowStatistics measure(const float* row, int64_t width, float epsilon, bool subtracts_mean) {
  Floats sum{};
  if (subtracts_mean) for_each_vector(width, [&](int64_t column, auto lanes) { sum += lanes.load(row + column); });
  const float mean = sum_of(sum) / static_cast<float>(width);
  Floats squares{};
  for_each_vector(width, [&](int64_t column, auto lanes) {
    const Floats centred = lanes.or_else(lanes.load(row + column) - mean, 0);
    squares += centred * centred;
  });
  return {mean, 1 / __builtin_sqrtf(sum_of(squares) / static_cast<float>(width) + epsilon)};
}

}  // namespace

void layer_norm(const LayerNorm job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const float* input = job.input + row * job.width;
    const RowStatistics statistics = measure(input, job.width, job.epsilon, job.beta != nullptr);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      const Floats normalized = statistics.normalize(lanes.load(input + column));
      const Floats beta = job.beta != nullptr ? lanes.load(job.beta + column) : Floats{};
      lanes.store(job.output, row, column, normalized * lanes.load(job.gamma + column) + beta);
    });
  }
}

void layer_norm_backward(const LayerNormBackward job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const int64_t start = row * job.width;
    const float* input = job.input + start;
    const RowStatistics statistics = measure(input, job.width, job.epsilon, job.subtracts_mean);
    Floats sum{};
    Floats sum_along_input{};
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      const Floats gradient = lanes.load(job.output_gradient, row, column);
      const Floats along_input = gradient * statistics.normalize(lanes.load(input + column));
      const Floats gamma = lanes.load(job.gamma + column);
      sum += gradient * gamma;
      sum_along_input += along_input * gamma;
      if (job.gamma_gradient == nullptr) return;
      lanes.store(job.gamma_gradient + column, lanes.load(job.gamma_gradient + column) + along_input);
      lanes.store(job.beta_gradient + column, lanes.load(job.beta_gradient + column) + gradient);
    });
    const float mean = job.subtracts_mean ? sum_of(sum) / static_cast<float>(job.width) : 0;
    const float mean_along_input = sum_of(sum_along_input) / static_cast<float>(job.width);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      const Floats scaled = lanes.load(job.output_gradient, row, column) * lanes.load(job.gamma + column);
      const Floats normalized = statistics.normalize(lanes.load(input + column));
      Floats gradient = (scaled - mean - normalized * mean_along_input) * statistics.inverse_deviation;
      if (job.addend != nullptr) gradient += lanes.load(job.addend + start + column);
      lanes.store(job.input_gradient + start + column, gradient);
    });
  }
}

}  // namespace nmt::kernels::NMT_ISA
