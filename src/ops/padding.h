#pragma once

#include "ops/ops.h"

// For attention kernels that can't take packed sentences: those of like length are padded together, a group at a time.
namespace nmt {

// Sentence numbers, longest first.
std::vector<std::vector<int32_t>> group_by_length(const AttentionLayout& layout, int64_t width);

// One side of a group: between packed [tokens, width] and padded [sentences, heads, length, depth].
class Padding {
 public:
  Padding(std::span<const int32_t> offsets, const std::vector<int32_t>& sentences, int64_t heads, c10::Device device);

  Tensor pad(const Tensor& packed) const;
  void unpad(const Tensor& padded, const Tensor& packed) const;

  const Tensor& positions() const { return positions_; }
  // These two are [sentences, 1, length, 1].
  Tensor tokens() const { return tokens_.unsqueeze(1).unsqueeze(3); }
  Tensor is_filler() const { return is_filler_.unsqueeze(1).unsqueeze(3); }

 private:
  int64_t heads_;
  Tensor tokens_;  // [sentences, length]; a filler repeats its sentence's last token.
  Tensor real_slots_;
  Tensor positions_;
  Tensor is_filler_;
};

}  // namespace nmt
