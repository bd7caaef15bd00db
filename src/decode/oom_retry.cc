#include "decode/oom_retry.h"

#include "batch/micro_batches.h"
#include "runtime/memory_pool.h"

namespace nmt {

std::optional<int64_t> run_in_micro_batches(std::span<const int64_t> costs, int64_t limit,
                                            const std::function<void(IndexRange)>& work,
                                            const SplitListener& on_split) {
  constexpr int kAttemptsAlone = 3;
  int failures_alone = 0;
  for (int64_t done = 0; done < std::ssize(costs);) {
    const int64_t base = done;
    for (const IndexRange run : split_evenly(costs.subspan(base), limit)) {
      const IndexRange part{base + run.begin, base + run.end};
      if (fits_in_memory([&] { work(part); })) {
        done = part.end;
        failures_alone = 0;
        continue;
      }
      if (part.size() == 1 && ++failures_alone == kAttemptsAlone) return part.begin;
      const int64_t cost = total_cost(costs, part);
      if (part.size() > 1) limit = cost / 2;
      on_split(cost, limit);
      break;
    }
  }
  return std::nullopt;
}

}  // namespace nmt
