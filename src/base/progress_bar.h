#pragma once

#include <cstdint>
#include <string>

#include "base/stopwatch.h"

namespace nmt {

// "[###   ]", `width` columns between the brackets.
std::string draw_bar(double share_done, int width);

// For a long pass over lines or bytes: a bar on a terminal, and elsewhere a plain line now and then.
class ProgressBar {
 public:
  enum class Unit : uint8_t { kLines, kBytes };

  // A `total` of 0 is unknown.
  ProgressBar(std::string label, int64_t total, Unit unit = Unit::kLines)
      : label_(std::move(label)), total_(total), unit_(unit) {}
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // With `is_slow`, even a few lines may have taken long.
  void advance(int64_t amount, bool is_slow = false);

 private:
  std::string label_;
  int64_t total_;
  Unit unit_;
  int64_t done_ = 0;
  int64_t next_look_ = 0;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace nmt
