#include "ops/ops.h"

#include <fmt/ranges.h>

#include <cstdlib>

#include "base/error.h"
#include "kernels/dispatch.h"

namespace nmt {

kernels::DropoutMask Dropout::mask(int64_t row) const {
  return {.key_low = static_cast<uint32_t>(key),
          .key_high = static_cast<uint32_t>(key >> 32U),
          .first_place = static_cast<uint32_t>(first_place + row),
          .threshold = static_cast<uint32_t>(rate * 0x1p24),
          .scale = static_cast<float>(1 / (1 - rate))};
}

Tensor Ops::product(const Tensor& left, const Tensor& right) {
  Tensor result = left.new_empty({left.size(0), right.size(1)});
  multiply(left, right, result, Write::kReplace);
  return result;
}

std::unique_ptr<Ops> make_ops(c10::Device device) {
  const char* variable = std::getenv("NMT_TRAIN_KERNELS");
  const std::string_view wanted = variable != nullptr ? variable : "";
  if (!device.is_cpu() || wanted == "portable") return make_portable_ops(device);
  std::vector<std::string_view> names;
  for (const kernels::KernelSet* set : kernels::available_kernel_sets()) {
    if (wanted.empty() || wanted == set->name) return make_cpu_ops(*set);
    names.emplace_back(set->name);
  }
  throw UserError("NMT_TRAIN_KERNELS is '{}'. This processor can run: {}, portable.", wanted, fmt::join(names, ", "));
}

}  // namespace nmt
