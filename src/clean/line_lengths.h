#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "io/text_pair.h"

namespace nmt {

// Rows of sources, counted from 0, whose translations stand `shift` rows further on.
struct Stretch {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t shift = 0;
  bool is_unrelated = false;  // The lengths agree at no shift. Once settled, it has the shift of the one before.

  int64_t rows() const { return end - begin; }
  bool is_in_step() const { return shift == 0 && !is_unrelated; }
};

// Long sentences have long translations. So the lengths show where two sides slip out of step, and by how much.
class LineLengths {
 public:
  static constexpr int64_t kFarthestShift = 2000;  // Unless it is about the difference in the two sides' lengths.

  void add(const TextPair& row);

  // How many more rows the targets have, up to the last that isn't blank.
  int64_t surplus() const { return ends_[1] - ends_[0]; }

  bool is_uneven_by_blank_lines() const { return surplus() != 0 && with_text_[0] == with_text_[1]; }

  // They follow each other without gaps. Lists with a rhythm can mislead it, so see find_stretches().
  std::vector<Stretch> likeliest_stretches() const;

  // Joins those that are alike. Where the shift changes, a few rows whose partners are in doubt then belong to none.
  std::vector<Stretch> settled(const std::vector<Stretch>& stretches) const;

 private:
  std::array<std::vector<uint8_t>, 2> lengths_;  // On a logarithmic scale. 0 is blank.
  std::array<int64_t, 2> ends_{};
  std::array<int64_t, 2> with_text_{};
};

}  // namespace nmt
