#include "backend/reference/padding.h"

#include <algorithm>
#include <numeric>

namespace nmt {
namespace {

int32_t length_of(std::span<const int32_t> offsets, int32_t sentence) {
  return offsets[sentence + 1] - offsets[sentence];
}

// Sentence numbers, longest first.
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

// Many lists of indices, which travel to the device together.
struct IndexLists {
  void add(const std::vector<int32_t>& list) {
    values.insert(values.end(), list.begin(), list.end());
    sizes.push_back(std::ssize(list));
  }

  std::vector<int32_t> values;
  std::vector<int64_t> sizes;
};

// In the order of Padding::Indices.
void add_side(IndexLists& lists, std::span<const int32_t> offsets, const std::vector<int32_t>& sentences) {
  std::vector<int32_t> lengths(sentences.size());
  std::ranges::transform(sentences, lengths.begin(), [&](int32_t sentence) { return length_of(offsets, sentence); });
  std::vector<int32_t> positions(std::ranges::max(lengths));
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<int32_t> tokens;
  std::vector<int32_t> real_slots;
  std::vector<int32_t> real_tokens;
  for (size_t i = 0; i < sentences.size(); ++i) {
    for (const int32_t position : positions) {
      tokens.push_back(offsets[sentences[i]] + std::min(position, lengths[i] - 1));
      if (position >= lengths[i]) continue;
      real_slots.push_back(static_cast<int32_t>(tokens.size() - 1));
      real_tokens.push_back(tokens.back());
    }
  }
  for (const auto* list : {&tokens, &real_slots, &real_tokens, &lengths, &positions}) lists.add(*list);
}

}  // namespace

std::shared_ptr<const PaddedGroups> padded_groups(const AttentionLayout& layout, const Tensor& queries) {
  if (layout.padding != nullptr && *layout.padding != nullptr) return *layout.padding;
  const bool has_one_side = layout.query_offsets.data() == layout.key_offsets.data();
  IndexLists lists;
  for (const auto& sentences : group_by_length(layout, queries.size(1))) {
    add_side(lists, layout.query_offsets, sentences);
    if (!has_one_side) add_side(lists, layout.key_offsets, sentences);
  }
  const std::vector<Tensor> uploaded = upload(lists.values, queries.device()).split_with_sizes(lists.sizes);
  auto next = uploaded.begin();
  const auto next_side = [&] { return Padding({*next++, *next++, *next++, *next++, *next++}, layout.heads); };
  const auto groups = std::make_shared<PaddedGroups>();
  while (next != uploaded.end()) {
    const Padding query_side = next_side();
    groups->push_back({query_side, has_one_side ? query_side : next_side()});
  }
  if (layout.padding != nullptr) *layout.padding = groups;
  return groups;
}

Padding::Padding(const Indices& indices, int64_t heads)
    : heads_(heads),
      tokens_(indices.tokens.view({-1, indices.positions.numel()})),
      real_slots_(indices.real_slots),
      real_tokens_(indices.real_tokens.to(at::kLong)),
      positions_(indices.positions),
      is_filler_(positions_.ge(indices.lengths.unsqueeze(1))) {}

Tensor Padding::pad(const Tensor& packed) const {
  return packed.index_select(0, tokens_.flatten()).view({tokens_.size(0), tokens_.size(1), heads_, -1}).transpose(1, 2);
}

void Padding::unpad(const Tensor& padded, const Tensor& packed) const {
  packed.index_copy_(
      0, real_tokens_,
      padded.transpose(1, 2).reshape({tokens_.numel(), -1}).index_select(0, real_slots_).to(packed.dtype()));
}

}  // namespace nmt
