#pragma once

#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {

// Moves the moments on, and returns the new weights.
[[gnu::always_inline]] inline Floats step_adam(const AdamStep& step, Floats weights, Floats gradient, Floats& first,
                                               Floats& second) {
  const auto rests = gradient == 0 && first == 0;
  first = step.beta_1 * first + (1 - step.beta_1) * gradient;
  const Floats next_second = step.beta_2 * second + (1 - step.beta_2) * gradient * gradient;
  const Floats update = first / (square_root(next_second) * step.second_correction + step.epsilon);
  const Floats next_weights = weights * step.weight_factor - step.step_size * update;
  second = step.lets_rest ? (rests ? second : next_second) : next_second;
  if (!step.lets_rest) return next_weights;
  first = gradient == 0 && magnitude(update) < kLeastUpdate ? Floats{} : first;
  return rests ? weights : next_weights;
}

// Whether so many weights all rest. `load_first` takes a place and the lanes.
template <typename Load>
bool all_rest(const AdamStep& step, const float* gradients, int64_t count, const Load& load_first) {
  if (!step.lets_rest) return false;
  Floats sizes{};
  for_each_vector(count, [&](int64_t at, auto lanes) {
    sizes += magnitude(lanes.load(gradients + at)) + magnitude(load_first(at, lanes));
  });
  return sum_of(sizes) == 0;
}

}  // namespace nmt::kernels::NMT_ISA
