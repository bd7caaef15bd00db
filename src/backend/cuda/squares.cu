#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

constexpr int64_t kBlockValues = 1 << 15;

struct Squares {
  const float* values;
  int64_t count;
  double* sum;
};

__global__ void add_block_squares(Squares job) {
  const int64_t first = block_number() * kBlockValues;
  Columns columns{first + thread_number() * kQuad, first + kBlockValues < job.count ? first + kBlockValues : job.count};
  double sum = 0;
  for (; columns.has(0); columns.first += int64_t{kThreads} * kQuad) {
    const Quad values = columns.load(job.values);
    for (const double value : values.at) sum += value * value;
  }
  sum = across_block(sum);
  if (thread_number() == 0) atomicAdd(job.sum, sum);
}

}  // namespace

void add_squares(const float* values, int64_t count, double* sum, Stream stream) {
  launch(add_block_squares, ceil_div(count, kBlockValues), kThreads, stream, Squares{values, count, sum});
}

}  // namespace nmt::kernels::gpu
