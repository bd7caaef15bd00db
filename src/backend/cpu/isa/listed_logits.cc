#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

// Dot products with the table's rows where they lie. A sentence has too few hypotheses to pay for packing them.
namespace nmt::kernels::NMT_ISA {
namespace {

constexpr int64_t kTokensAhead = 6;  // The processor can't foresee which rows come next.

void prefetch_row(const Matrix& table, int64_t row, int64_t width) {
  const char* start = static_cast<const char*>(part_of(table, row, 0).data);
  for (int64_t at = 0; at < width * element_bytes(table.type); at += kCacheLine) __builtin_prefetch(start + at);
}

// `Rows` hypotheses meet kLanes / Rows tokens at a time, so that their sums fill one vector.
template <Type Stored, int Rows>
void multiply_rows(const ListedLogits job, int64_t first_row) {
  constexpr int kTokens = kLanes / Rows;
  const Matrix states{part_of(job.states, first_row, 0).data, job.states.stride, Stored};
  const Matrix table{job.table.data, job.table.stride, Stored};
  const int64_t paired = columns_in_pairs<Stored>(job.width);
  for (int64_t first = 0; first < job.count; first += kTokens) {
    int64_t ids[kTokens];
    for (int t = 0; t < kTokens; ++t) {
      ids[t] = job.ids[smaller(first + t, job.count - 1)];
      prefetch_row(table, job.ids[smaller(first + t + kTokensAhead, job.count - 1)], job.width);
    }
    Floats dots[kLanes] = {};
    for (int64_t at = 0; at < paired; at += 2 * kLanes) {
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i)
        dots[i] =
            multiply_add<true>(load_pairs(table, ids[i % kTokens], at), load_pairs(states, i / kTokens, at), dots[i]);
    }
    for_each_vector(job.width - paired, [&](int64_t at, auto lanes) {
#pragma GCC unroll 16
      for (int t = 0; t < kTokens; ++t) {
        const Floats weights = lanes.load(table, ids[t], paired + at);
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) dots[r * kTokens + t] += weights * lanes.load(states, r, paired + at);
      }
    });
    Floats sums = sum_of_each(dots);
    Floats bias{};
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) bias[i] = job.bias[ids[i % kTokens]];
    sums += bias;
    for (int64_t r = 0; r < Rows; ++r) {
      const float* own = reinterpret_cast<const float*>(&sums) + r * kTokens;
      float* to = job.logits + (first_row + r) * job.count + first;
      first + kTokens <= job.count ? __builtin_memcpy(to, own, kTokens * sizeof(float))
                                   : __builtin_memcpy(to, own, (job.count - first) * sizeof(float));
    }
  }
}

template <Type Stored>
void multiply_all_rows(const ListedLogits& job) {
  int64_t row = 0;
  for (; row + 4 <= job.rows; row += 4) multiply_rows<Stored, 4>(job, row);
  for (; row < job.rows; ++row) multiply_rows<Stored, 1>(job, row);
}

}  // namespace

void listed_logits(const ListedLogits job) {
  if (job.table.type == Type::kFloat32) return multiply_all_rows<Type::kFloat32>(job);
  job.table.type == Type::kFloat16 ? multiply_all_rows<Type::kFloat16>(job) : multiply_all_rows<Type::kBfloat16>(job);
}

}  // namespace nmt::kernels::NMT_ISA
