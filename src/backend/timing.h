#pragma once

#include "backend/self_test.h"
#include "base/json.h"
#include "base/stopwatch.h"

namespace nmt {

// Seconds for one round of a group's operations.
struct Timings {
  double fast = 0;
  double reference = 0;
  double margin = 0.1;  // The reference needs more memory, so it has to be clearly faster.

  bool favour_reference() const { return reference < (1 - margin) * fast; }
};

// Times a backend beside the reference, once for each program, device and `use`. Later starts read the user's cache,
// and time again only what went to the reference.
class BackendTimer {
 public:
  // `seconds` bounds all the timing, but for the call that is then under way.
  explicit BackendTimer(BackendUse use, double seconds = 8);

  // Nothing if `use` has no shapes, NMT_TRAIN_TIMING is 0, the arithmetic would differ, or time or memory runs out.
  std::optional<Timings> compare(OpGroup group, Backend& fast, Backend& reference);

 private:
  std::optional<double> measure(const std::function<void()>& round);

  BackendUse use_;
  double seconds_left_;
  Path cache_file_;
  Json known_ = Json::object();
};

}  // namespace nmt
