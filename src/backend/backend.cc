#include "backend/backend.h"

namespace nmt {

kernels::DropoutMask Dropout::mask(int64_t row) const {
  return {.key_low = static_cast<uint32_t>(key),
          .key_high = static_cast<uint32_t>(key >> 32U),
          .token_offset = static_cast<uint32_t>(token_offset + row),
          .threshold = static_cast<uint32_t>(rate * 0x1p24),
          .scale = static_cast<float>(1 / (1 - rate))};
}

Tensor Backend::matmul(const Tensor& left, const Tensor& right) {
  Tensor result = left.new_empty({left.size(0), right.size(1)});
  gemm(left, right, result, Write::kReplace);
  return result;
}

void Backend::linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
                     const Tensor& output) {
  gemm(input, weight.t(), output, Write::kReplace);
  activate(step, output, residual, output);
}

}  // namespace nmt
