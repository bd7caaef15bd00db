#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

namespace nmt {

// Calls `work(i)` once for each i below `count`, in any order, and passes on what it throws.
template <typename Work>
void parallel_for(size_t count, int threads, const Work& work) {
  constexpr size_t kAtOnce = 16;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t first = next.fetch_add(kAtOnce); first < count; first = next.fetch_add(kAtOnce)) {
      for (size_t i = first; i < std::min(first + kAtOnce, count); ++i) work(i);
    }
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min<size_t>(threads, count / kAtOnce); ++i)
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace nmt
