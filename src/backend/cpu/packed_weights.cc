#include "backend/cpu/packed_weights.h"

#include <utility>

#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kMostPackedBytes = 64 * kMiB;  // They lie outside tensor memory.

thread_local PackedWeights* innermost_packed_weights = nullptr;

}  // namespace

PackedWeights::PackedWeights(const std::vector<const void*>& weights)
    : outer_(std::exchange(innermost_packed_weights, this)) {
  for (const void* weight : weights) weights_.try_emplace(weight);
}

PackedWeights::~PackedWeights() { innermost_packed_weights = outer_; }

const float* PackedWeights::find(const kernels::KernelSet& kernels, const kernels::Gemm& job) {
  PackedWeights* const own = innermost_packed_weights;
  if (own == nullptr || job.finish.rows > kMostRows || !job.right.lines_are_rows) return nullptr;
  const auto found = own->weights_.find(job.right.matrix.data);
  if (found == own->weights_.end()) return nullptr;
  Packed& packed = found->second;
  if (packed.lines) return packed.columns == job.finish.width ? packed.lines[0].words : nullptr;
  const int64_t bytes = kernels.pack_whole_right(job, nullptr) * int64_t{sizeof(float)};
  if (own->bytes_ + bytes > kMostPackedBytes) return nullptr;
  own->bytes_ += bytes;
  packed = {std::make_unique_for_overwrite<Line[]>(bytes / sizeof(Line)), job.finish.width};
  kernels.pack_whole_right(job, packed.lines[0].words);
  return packed.lines[0].words;
}

}  // namespace nmt
