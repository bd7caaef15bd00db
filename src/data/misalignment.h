#pragma once

#include <optional>

#include "data/corpus_summary.h"

namespace nmt {

// Long sentences have long translations. This finds the longest stretch of a corpus in which they don't.
class MisalignmentDetector {
 public:
  explicit MisalignmentDetector(size_t part) : part_(part) {}

  // The lengths may be in any unit, and are above 0.
  void add(int64_t line, size_t source_length, size_t target_length);

  // Call once, after the last line.
  std::optional<Misalignment> finish();

 private:
  // Sums over the logarithms of the lengths.
  struct Window {
    int64_t first_line = 0;
    double count = 0;
    double source = 0;
    double target = 0;
    double source_squares = 0;
    double target_squares = 0;
    double products = 0;

    bool is_unrelated() const;
  };

  void close_window();
  void close_stretch(int64_t fewest_windows);

  size_t part_;
  int64_t line_ = 0;
  Window window_;
  Misalignment stretch_;
  int64_t stretch_windows_ = 0;
  std::optional<Misalignment> longest_;
};

}  // namespace nmt
