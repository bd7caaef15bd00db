#include "model/positions.h"

#include <ATen/ops/empty.h>

#include <cmath>

namespace nmt {

Tensor PositionEncoding::compute(int64_t first, int64_t count, int64_t width, c10::Device device) {
  const int64_t half = width / 2;
  Tensor table = at::empty({count, width}, device);
  write_from_host(table, [&](std::span<float> values) {
    for (int64_t column = 0; column < half; ++column) {
      const double frequency = std::pow(10000.0, -static_cast<double>(column) / static_cast<double>(half - 1));
      for (int64_t row = 0; row < count; ++row) {
        const double angle = static_cast<double>(first + row + 1) * frequency;
        values[row * width + column] = static_cast<float>(std::sin(angle));
        values[row * width + half + column] = static_cast<float>(std::cos(angle));
      }
    }
  });
  return table;
}

}  // namespace nmt
