#include "ops/padding.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <numeric>

namespace nmt {
namespace {

// Bounds a group's padded scores and tokens, so that memory doesn't depend on the mix of lengths.
constexpr int64_t kMaxGroupElements = int64_t{1} << 23;

int32_t length_of(std::span<const int32_t> offsets, int32_t sentence) {
  return offsets[sentence + 1] - offsets[sentence];
}

}  // namespace

std::vector<std::vector<int32_t>> group_by_length(const AttentionLayout& layout, int64_t width) {
  const auto length = [&](int32_t i) {
    return std::max(length_of(layout.query_offsets, i), length_of(layout.key_offsets, i));
  };
  std::vector<int32_t> order(layout.query_offsets.size() - 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), length);
  std::vector<std::vector<int32_t>> groups;
  for (const int32_t sentence : order) {
    const int64_t padded = groups.empty() ? 0 : length(groups.back().front());
    if (groups.empty() || 2 * int64_t{length(sentence)} < padded ||
        (std::ssize(groups.back()) + 1) * padded * std::max(padded * layout.heads, width) > kMaxGroupElements) {
      groups.emplace_back();
    }
    groups.back().push_back(sentence);
  }
  return groups;
}

Padding::Padding(std::span<const int32_t> offsets, const std::vector<int32_t>& sentences, int64_t heads,
                 c10::Device device)
    : heads_(heads) {
  int32_t longest = 0;
  for (const int32_t sentence : sentences) longest = std::max(longest, length_of(offsets, sentence));
  std::vector<int32_t> tokens;
  std::vector<int32_t> lengths;
  std::vector<int32_t> real_slots;
  for (const int32_t sentence : sentences) {
    lengths.push_back(length_of(offsets, sentence));
    for (int32_t position = 0; position < longest; ++position) {
      if (position < lengths.back()) real_slots.push_back(static_cast<int32_t>(tokens.size()));
      tokens.push_back(offsets[sentence] + std::min(position, lengths.back() - 1));
    }
  }
  tokens_ = upload(tokens, device).view({-1, longest});
  real_slots_ = upload(real_slots, device);
  positions_ = at::arange(longest, tokens_.options());
  is_filler_ = positions_.ge(upload(lengths, device).unsqueeze(1));
}

Tensor Padding::pad(const Tensor& packed) const {
  return packed.index_select(0, tokens_.flatten()).view({tokens_.size(0), tokens_.size(1), heads_, -1}).transpose(1, 2);
}

void Padding::unpad(const Tensor& padded, const Tensor& packed) const {
  packed.index_copy_(
      0, tokens_.flatten().index_select(0, real_slots_).to(at::kLong),
      padded.transpose(1, 2).reshape({tokens_.numel(), -1}).index_select(0, real_slots_).to(packed.dtype()));
}

}  // namespace nmt
