#include "distributed/work_shares.h"

#include <algorithm>
#include <numeric>

#include "batch/micro_batches.h"

namespace nmt {

IndexRange WorkShares::share_of(int rank, std::span<const int64_t> costs) const {
  constexpr double kLeastShare = 0.02;  // Of the fastest's, so that a worker that was slow for a while is timed again.
  const auto [slowest, fastest] = std::ranges::minmax(speeds_);
  std::vector<double> bounds(speeds_.size() + 1);
  for (size_t worker = 0; worker < speeds_.size(); ++worker)
    bounds[worker + 1] = bounds[worker] + (slowest > 0 ? std::max(speeds_[worker] / fastest, kLeastShare) : 1);
  const auto total = static_cast<double>(total_cost(costs, {0, std::ssize(costs)}));
  IndexRange share;
  int64_t before = 0;
  for (const int64_t cost : costs) {  // An item goes to the worker that has its middle.
    const double middle = (static_cast<double>(before) + static_cast<double>(cost) / 2) / total * bounds.back();
    share.begin += middle < bounds[rank] ? 1 : 0;
    share.end += middle < bounds[rank + 1] ? 1 : 0;
    before += cost;
  }
  return share;
}

void WorkShares::note_speed(int rank, int64_t cost, double seconds) {
  constexpr double kWeightOfLatest = 0.2;
  if (cost == 0 || seconds <= 0) return;
  const double speed = static_cast<double>(cost) / seconds;
  speeds_[rank] += (speeds_[rank] == 0 ? 1 : kWeightOfLatest) * (speed - speeds_[rank]);
}

}  // namespace nmt
