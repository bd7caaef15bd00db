#include "decode/piecewise.h"

#include "budget/split.h"
#include "runtime/memory_pool.h"

namespace nmt {

std::optional<int64_t> run_piecewise(std::span<const int64_t> costs, int64_t limit,
                                     const std::function<void(IndexRange)>& work, const SplitListener& on_split) {
  constexpr int kAttemptsAlone = 3;
  int failures_alone = 0;
  for (int64_t done = 0; done < std::ssize(costs);) {
    const int64_t base = done;
    for (const IndexRange run : split_evenly(costs.subspan(base), limit, kMostPairs)) {
      const IndexRange piece{base + run.begin, base + run.end};
      if (fits_in_memory([&] { work(piece); })) {
        done = piece.end;
        failures_alone = 0;
        continue;
      }
      if (piece.size() == 1 && ++failures_alone == kAttemptsAlone) return piece.begin;
      const int64_t cost = total_cost(costs, piece);
      if (piece.size() > 1) limit = cost / 2;
      on_split(cost, limit);
      break;
    }
  }
  return std::nullopt;
}

}  // namespace nmt
