#include "backend/cuda/storage.cuh"
#include "backend/cuda/turn.cuh"

namespace nmt::kernels::gpu {
namespace {

// Threads spread over these columns of each head. If pairs are not interleaved, each fetches its columns' partners.
__host__ __device__ int columns_taken(const Rotate& job) {
  return static_cast<int>(job.interleaved ? job.depth : job.depth / 2);
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) rotate_rows(Rotate job) {
  const int taken = columns_taken(job);
  const int padded = ceil_div(taken, kOctet) * kOctet;
  const Columns sweep = RowSweep::columns(job.heads * padded);
  const Columns in_head{sweep.first % padded, taken};
  const Columns columns = in_head.shifted(sweep.first / padded * static_cast<int>(job.depth));
  for (int64_t row = RowSweep::first_row(); row < job.rows && sweep.has(0); row += RowSweep::step()) {
    const float* turns = job.table + job.table_rows[row] * job.depth;
    Octet values = Storage::load(job.vectors, row, columns);
    const Octet cosines = Storage::load(turns, in_head);
    if (job.interleaved) {
      for (int i = 0; i < kOctet; i += 2)
        turn(values.at[i], values.at[i + 1], cosines.at[i], cosines.at[i + 1] * job.sign);
    } else {
      Octet partners = Storage::load(job.vectors, row, columns.shifted(taken));
      const Octet sines = Storage::load(turns, in_head.shifted(taken));
      for (int i = 0; i < kOctet; ++i) turn(values.at[i], partners.at[i], cosines.at[i], sines.at[i] * job.sign);
      Storage::store(job.vectors, row, columns.shifted(taken), partners);
    }
    Storage::store(job.vectors, row, columns, values);
  }
}

}  // namespace

void rotate(const Rotate& job, Stream stream) {
  const int taken = columns_taken(job);
  const int64_t width = job.heads * ceil_div(taken, kOctet) * kOctet;
  with_storage(taken, {job.vectors}, {job.table},
               [&](auto storage) { RowSweep::run(rotate_rows<decltype(storage)>, job.rows, width, stream, job); });
}

}  // namespace nmt::kernels::gpu
