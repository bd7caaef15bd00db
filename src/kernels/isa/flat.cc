#include "kernels/isa/entry_points.h"
#include "kernels/isa/vector.h"

// Loops over flat buffers.
namespace nmt::kernels::NMT_ISA {
namespace {

// The moments of a rare word decay for thousands of steps; as denormals they would slow the whole pass.
Floats flush_tiny(Floats value) { return magnitude(value) < 1e-35F ? Floats{} : value; }

}  // namespace

void adam(const AdamStep& job) {
  const AdamFactors factors = job.factors;
  for_each_vector(job.count, [&](int64_t at, auto lanes) {
    const Floats gradient = lanes.load(job.gradients + at) * factors.gradient_scale;
    const Floats first = factors.beta_1 * lanes.load(job.first_moments + at) + (1 - factors.beta_1) * gradient;
    const Floats second =
        factors.beta_2 * lanes.load(job.second_moments + at) + (1 - factors.beta_2) * gradient * gradient;
    const Floats deviation = square_root(second) * factors.second_correction + factors.epsilon;
    lanes.store(job.weights + at, lanes.load(job.weights + at) - factors.step_size * first / deviation);
    lanes.store(job.first_moments + at, flush_tiny(first));
    lanes.store(job.second_moments + at, flush_tiny(second));
    lanes.store(job.gradients + at, Floats{});
  });
}

double sum_of_squares(const float* values, int64_t count) {
  constexpr int64_t kBlock = 4096;  // Short enough for float sums to stay accurate.
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    Floats sum{};
    for_each_vector(smaller(kBlock, count - begin), [&](int64_t at, auto lanes) {
      const Floats value = lanes.load(values + begin + at);
      sum += value * value;
    });
    total += sum_of(sum);
  }
  return total;
}

void add_scaled(const float* addend, const float* input, float scale, float* output, int64_t count) {
  for_each_vector(count, [&](int64_t at, auto lanes) {
    lanes.store(output + at, lanes.load(addend + at) + scale * lanes.load(input + at));
  });
}

}  // namespace nmt::kernels::NMT_ISA
