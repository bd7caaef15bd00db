#pragma once

#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {

// The clipped distances from a block of queries, one in each lane, to the keys that they see. It converts between
// arrays of [keys, lanes] and of [distances, lanes], so that what depends on distance costs one small GEMM.
class BlockDistances {
 public:
  BlockDistances() = default;
  BlockDistances(const Attention& job, int64_t first_query, int64_t keys)
      : first_query_(first_query),
        keys_(keys),
        lowest_(-smaller(job.scoring.farthest, smaller(first_query + kLanes, job.query_count) - 1)),
        highest_(job.causal ? 0 : smaller(job.scoring.farthest, keys - 1 - first_query)),
        first_table_row_(job.scoring.farthest + lowest_) {}

  int64_t count() const { return highest_ - lowest_ + 1; }
  int64_t first_table_row() const { return first_table_row_; }

  void add_to_keys(const float* by_distance, float* by_key) const {
    for (int64_t key = 0; key < keys_; ++key) {
      float* const sums = by_key + key * kLanes;
      const auto places = places_of(key);
      Floats picked{};
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kLanes; ++lane) picked[lane] = by_distance[places[lane]];
      kAll.store(sums, kAll.load(sums) + picked);
    }
  }

  void sum_by_distance(const float* by_key, float* by_distance) const {
    for (int64_t row = 0; row < count(); ++row) kAll.store(by_distance + row * kLanes, Floats{});
    for (int64_t key = 0; key < keys_; ++key) {
      const auto places = places_of(key);
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kLanes; ++lane) by_distance[places[lane]] += by_key[key * kLanes + lane];
    }
  }

 private:
  using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));

  // Where each lane's element for this key is, in an array of [distances, lanes].
  Integers places_of(int64_t key) const {
    const auto lanes = __builtin_bit_cast(Integers, lane_numbers());
    const auto last = static_cast<int32_t>(highest_ - lowest_);
    const Integers rows = static_cast<int32_t>(key - first_query_ - lowest_) - lanes;
    return (rows < 0 ? Integers{} : rows > last ? Integers{} + last : rows) * static_cast<int32_t>(kLanes) + lanes;
  }

  int64_t first_query_ = 0;
  int64_t keys_ = 0;
  int64_t lowest_ = 0;
  int64_t highest_ = 0;
  int64_t first_table_row_ = 0;
};

}  // namespace nmt::kernels::NMT_ISA
