#include "backend/reference/dropout.h"

#include <ATen/ops/bitwise_right_shift.h>

namespace nmt {
namespace {

// ATen's unsigned types lack arithmetic, so this works on int32, which wraps in the same way.
int32_t as_signed(uint32_t value) { return static_cast<int32_t>(value); }

Tensor logical_shift(const Tensor& value, uint32_t bits) {
  return at::bitwise_right_shift(value, as_signed(bits)).bitwise_and_(as_signed(UINT32_MAX >> bits));
}

Tensor hash(const Tensor& value) {
  value.bitwise_xor_(logical_shift(value, 16)).mul_(as_signed(kernels::kHashFirstFactor));
  value.bitwise_xor_(logical_shift(value, 15)).mul_(as_signed(kernels::kHashSecondFactor));
  return value.bitwise_xor_(logical_shift(value, 16));
}

}  // namespace

Tensor dropout_mask_values(const Dropout& dropout, const Tensor& rows, const Tensor& columns) {
  const kernels::DropoutMask mask = dropout.mask();
  const Tensor row_keys =
      hash(hash(rows.add(as_signed(mask.key_low + mask.token_offset))).bitwise_xor_(as_signed(mask.key_high)));
  return logical_shift(hash(row_keys.add(columns)), 8).ge(as_signed(mask.threshold)).to(at::kFloat).mul_(mask.scale);
}

}  // namespace nmt
