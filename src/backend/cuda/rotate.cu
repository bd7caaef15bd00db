#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

// A thread takes four columns: two whole pairs if they are interleaved, or else the first halves of four.
__host__ __device__ int64_t columns_taken(const Rotate& job) { return job.interleaved ? job.depth : job.depth / 2; }

__device__ void turn(float& first, float& second, float cosine, float sine) {
  const float turned = first * cosine - second * sine;
  second = second * cosine + first * sine;
  first = turned;
}

__global__ void rotate_quads(Rotate job) {
  const int64_t taken = columns_taken(job);
  const int64_t quads = ceil_div(taken, kQuad);
  const int64_t task = block_number() * kThreads + thread_number();
  const int64_t row = task / (quads * job.heads);
  if (row >= job.rows) return;
  const auto columns = [&](int64_t start) { return Columns{start + task % quads * kQuad, start + taken}; };
  const int64_t head = task / quads % job.heads * job.depth;
  const float* turns = job.table + job.table_rows[row] * job.depth;
  Quad values = columns(head).load(job.vectors, row);
  const Quad cosines = columns(0).load(turns);
  if (job.interleaved) {
    for (int i = 0; i < kQuad; i += 2)
      turn(values.at[i], values.at[i + 1], cosines.at[i], cosines.at[i + 1] * job.sign);
  } else {
    Quad partners = columns(head + taken).load(job.vectors, row);
    const Quad sines = columns(taken).load(turns);
    for (int i = 0; i < kQuad; ++i) turn(values.at[i], partners.at[i], cosines.at[i], sines.at[i] * job.sign);
    columns(head + taken).store(job.vectors, row, partners);
  }
  columns(head).store(job.vectors, row, values);
}

}  // namespace

void rotate(const Rotate& job, Stream stream) {
  const int64_t tasks = job.rows * job.heads * ceil_div(columns_taken(job), kQuad);
  launch(rotate_quads, ceil_div(tasks, kThreads), kThreads, stream, job);
}

}  // namespace nmt::kernels::gpu
