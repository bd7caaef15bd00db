#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

Floats neighbours(Floats value) { return swap_lanes<1>(value, std::make_index_sequence<kLanes>()); }

void rotate_neighbours(const Rotate& job, int64_t row, int64_t start, const float* turns) {
  for_each_vector(job.depth, [&](int64_t at, auto lanes) {
    const Floats turn = lanes.load(turns + at);
    const auto is_first = (lane_numbers() & 1U) == 0;
    const Floats cosines = is_first ? turn : neighbours(turn);
    const Floats sines = (is_first ? -neighbours(turn) : turn) * job.sign;
    const Floats x = lanes.load(job.vectors, row, start + at);
    lanes.store(job.vectors, row, start + at, x * cosines + neighbours(x) * sines);
  });
}

void rotate_halves(const Rotate& job, int64_t row, int64_t start, const float* turns) {
  const int64_t half = job.depth / 2;
  for_each_vector(half, [&](int64_t at, auto lanes) {
    const Floats cosines = lanes.load(turns + at);
    const Floats sines = lanes.load(turns + half + at) * job.sign;
    const Floats first = lanes.load(job.vectors, row, start + at);
    const Floats second = lanes.load(job.vectors, row, start + half + at);
    lanes.store(job.vectors, row, start + at, first * cosines - second * sines);
    lanes.store(job.vectors, row, start + half + at, second * cosines + first * sines);
  });
}

}  // namespace

void rotate(const Rotate job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const float* turns = job.table + job.table_rows[row] * job.depth;
    for (int64_t start = 0; start < job.heads * job.depth; start += job.depth) {
      if (job.interleaved) {
        rotate_neighbours(job, row, start, turns);
      } else {
        rotate_halves(job, row, start, turns);
      }
    }
  }
}

}  // namespace nmt::kernels::NMT_ISA
