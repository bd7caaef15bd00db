#include "model/positions.h"

#include <bit>
#include <cmath>

namespace nmt {

Tensor PositionEncoding::compute(int64_t first, int64_t count, c10::Device device) const {
  const int64_t width = config_->num_units;
  const int64_t half = width / 2;
  std::vector<int32_t> values(count * width);  // As bits, for upload().
  for (int64_t column = 0; column < half && config_->maximum_relative_position == 0; ++column) {
    const double frequency = std::pow(10000.0, -static_cast<double>(column) / static_cast<double>(half - 1));
    for (int64_t row = 0; row < count; ++row) {
      const double angle = static_cast<double>(first + row + 1) * frequency;
      values[row * width + column] = std::bit_cast<int32_t>(static_cast<float>(std::sin(angle)));
      values[row * width + half + column] = std::bit_cast<int32_t>(static_cast<float>(std::cos(angle)));
    }
  }
  return upload(values, device).view(at::kFloat).view({count, width});
}

}  // namespace nmt
