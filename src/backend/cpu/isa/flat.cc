#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

// Loops over flat buffers.
namespace nmt::kernels::NMT_ISA {

void adam(const AdamStep job) {
  for_each_vector(job.count, [&](int64_t at, auto lanes) {
    const Floats gradient = lanes.load(job.gradients + at) * job.gradient_scale;
    const Floats first = job.beta_1 * lanes.load(job.first_moments + at) + (1 - job.beta_1) * gradient;
    const Floats second = job.beta_2 * lanes.load(job.second_moments + at) + (1 - job.beta_2) * gradient * gradient;
    const Floats deviation = square_root(second) * job.second_correction + job.epsilon;
    lanes.store(job.weights + at, lanes.load(job.weights + at) * job.weight_factor - job.step_size * first / deviation);
    lanes.store(job.first_moments + at, flush_tiny(first));
    lanes.store(job.second_moments + at, flush_tiny(second));
    lanes.store(job.gradients + at, Floats{});
  });
}

double sum_of_squares(const float* values, int64_t count) {
  constexpr int64_t kBlock = 4096;  // Short enough for float sums to stay accurate.
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    const int64_t size = smaller(kBlock, count - begin);
    Floats squares{};
    for_each_vector(size, [&](int64_t at, auto lanes) {
      const Floats value = lanes.load(values + begin + at);
      squares += value * value;
    });
    if (const float sum = sum_of(squares); __builtin_isfinite(sum) != 0) {
      total += sum;
      continue;
    }
    for (int64_t at = begin; at < begin + size; ++at) total += double{values[at]} * values[at];
  }
  return total;
}

void combine(const Combine job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    for_each_vector(job.width, [&](int64_t at, auto lanes) {
      lanes.store(job.output, row, at,
                  flush_tiny(job.first_factor * lanes.load(job.first, row, at) +
                             job.second_factor * lanes.load(job.second, row, at)));
    });
  }
}

}  // namespace nmt::kernels::NMT_ISA
