#include "backend/cpu/isa/adam.h"
#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

// Loops over flat buffers.
namespace nmt::kernels::NMT_ISA {

void adam(const AdamStep job) {
  for (int64_t start = 0; start < job.count; start += kMomentBlock) {
    const int64_t count = smaller(kMomentBlock, job.count - start);
    const auto load_first = [&](int64_t at, auto lanes) { return lanes.load(job.first_moments + start + at); };
    if (all_rest(job, job.gradients + start, count, load_first)) continue;
    for_each_vector(count, [&](int64_t place, auto lanes) {
      const int64_t at = start + place;
      const Floats gradient = lanes.load(job.gradients + at) * job.gradient_scale;
      Floats first = lanes.load(job.first_moments + at);
      Floats second = lanes.load(job.second_moments + at);
      lanes.store(job.weights + at, step_adam(job, lanes.load(job.weights + at), gradient, first, second));
      lanes.store(job.first_moments + at, flush_tiny(first));
      lanes.store(job.second_moments + at, flush_tiny(second));
      lanes.store(job.gradients + at, Floats{});
    });
  }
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
