#pragma once

#include "backend/backend.h"

// The reference attention can't take packed sentences, so those of like length are padded together, a group at a time.
namespace nmt {

// Bounds a group's padded scores and tokens, so that memory doesn't depend on the mix of lengths.
constexpr int64_t kMaxGroupElements = int64_t{1} << 23;

// One side of a group: between packed [tokens, width] and padded [sentences, heads, length, depth].
class Padding {
 public:
  // Int32, on the device.
  struct Indices {
    Tensor tokens;       // [sentences * length]; a filler repeats its sentence's last token.
    Tensor real_slots;   // The places in `tokens` that are no filler.
    Tensor real_tokens;  // What stands there.
    Tensor lengths;      // [sentences]
    Tensor positions;    // [length]
  };

  Padding(const Indices& indices, int64_t heads);

  Tensor pad(const Tensor& packed) const;
  void unpad(const Tensor& padded, const Tensor& packed) const;

  const Tensor& positions() const { return positions_; }
  // These two are [sentences, 1, length, 1].
  Tensor tokens() const { return tokens_.unsqueeze(1).unsqueeze(3); }
  Tensor is_filler() const { return is_filler_.unsqueeze(1).unsqueeze(3); }

 private:
  int64_t heads_;
  Tensor tokens_;  // [sentences, length]
  Tensor real_slots_;
  Tensor real_tokens_;  // Int64, as index_copy_ wants.
  Tensor positions_;
  Tensor is_filler_;
};

struct PaddedGroup {
  Padding queries;
  Padding keys;
};

// The groups of one layout, longest first. They are the same in every layer, and in forward and backward.
struct PaddedGroups : std::vector<PaddedGroup> {};

// From the layout's cache, or else made with a single upload. `queries` gives the width and the device.
std::shared_ptr<const PaddedGroups> padded_groups(const AttentionLayout& layout, const Tensor& queries);

}  // namespace nmt
