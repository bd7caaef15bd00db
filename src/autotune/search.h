#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "autotune/options.h"

namespace nmt {

struct Trial {
  int64_t size = 0;
  bool fits = false;
  int64_t peak_bytes = 0;
  double seconds = 0;
};

// The device as the search sees it. Running out of memory is a result; any other error is thrown.
class Probe {
 public:
  virtual ~Probe() = default;

  // Trains on the worst micro-batch of this size, leaving no trace.
  virtual Trial try_size(int64_t size) = 0;

  // The same for every hard shape, accumulated, and followed by an optimizer pass.
  virtual Trial confirm(int64_t size) = 0;

  virtual void report(const Trial& trial) = 0;
};

struct SearchSpace {
  int64_t smallest = 1;
  int64_t largest = 1;
  int64_t static_bytes = 0;  // In use before any micro-batch.
  int64_t memory_limit = 0;

  // How memory grows with the size, in any unit: the search fits the offset and the factor to its measurements.
  std::function<int64_t(int64_t size)> growth = std::identity();
};

enum class SearchEnd : uint8_t { kMemory, kTopOfSpace, kTimeout };

struct SearchResult {
  int64_t batch_size = 0;  // Chosen, and confirmed.
  int64_t largest = 0;     // That ran.
  int64_t peak_bytes = 0;  // At batch_size.
  SearchEnd end = SearchEnd::kMemory;
};

// A binary search, in which a memory model that is fitted to the measured peaks proposes the next candidate.
// Gives nothing if even the smallest size doesn't fit.
std::optional<SearchResult> search_batch_size(const SearchSpace& space, const AutotuneConfig& config, Probe& probe);

}  // namespace nmt
