#pragma once

#include <cstdint>
#include <string>

#include "nn/retention.h"

namespace nmt {

// The micro-batch size in force: shrinks under memory pressure and grows back afterwards. It counts updates, never
// seconds, and is saved whole, so that a resumed run cuts its updates as an unbroken one would.
struct BatchSizer {
  static constexpr int64_t kFirstPatience = 8;

  int64_t ceiling = 0;  // Searched, or set by hand.
  int64_t size = ceiling;
  int64_t size_before_growth = 0;  // 0 once the last growth has proved itself.
  int64_t calm_updates = 0;
  int64_t patience = kFirstPatience;  // Calm updates before the next growth.
  uint32_t recent_retries = 0;        // One bit an update, the latest lowest.

  // A micro-batch that cost `failed_cost` ran out of memory, for the `attempt`-th time in this update (from 1).
  void shrink(int64_t failed_cost, int attempt);

  // An update went through. Trims the size when allocator retries are frequent.
  void finish_update(int64_t largest_cost, bool had_retries);

 private:
  void reduce_to(int64_t smaller);
};

// How updates are cut into micro-batches.
struct BatchPlan {
  std::string settings;  // All that it was made for; when that changes, so does the plan.
  size_t stage = 0;
  BatchSizer sizer;
  bool recompute = false;
  int64_t peak_bytes = 0;            // At the size that the search chose.
  int64_t searched_update_size = 0;  // With `effective_batch_size: null`.
  bool has_spare_memory = false;     // Not saved: each start judges it, and any shortage ends it.

  Retention retention() const { return has_spare_memory ? Retention::kAll : retention_for(recompute); }
};

}  // namespace nmt
