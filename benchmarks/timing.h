#pragma once

#include <functional>

#include "base/stopwatch.h"

namespace nmt {

// The mean over about `seconds`, after one call to warm up.
inline double seconds_per_call(const std::function<void()>& work, double seconds) {
  work();
  const Stopwatch stopwatch;
  int calls = 0;
  for (; stopwatch.seconds() < seconds; ++calls) work();
  return stopwatch.seconds() / calls;
}

}  // namespace nmt
