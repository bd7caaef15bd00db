#include "backend/cuda/logits.cuh"

namespace nmt::kernels::gpu {
namespace {

// The smoothed distribution that a row is trained towards.
struct Targets {
  __device__ explicit Targets(const CrossEntropy& job)
      : others(job.smoothing / static_cast<float>(job.classes - 1)), label(1 - job.smoothing) {}

  float others;
  float label;
};

// One block for each row. Leaves the row's log sum in the scratch space.
template <typename Storage>
__global__ void __launch_bounds__(kThreads) add_row_losses(CrossEntropy job) {
  const int32_t label = job.labels[blockIdx.x];
  if (label < 0) return;
  const Targets targets(job);
  LogSum sum;
  float target_mean = 0;
  for_each_octet<Storage>(job, [&](Columns columns, const Octet& logits) {
    sum.add(logits);
    for (int i = 0; i < kOctet; ++i) {
      if (columns.has(i)) target_mean += logits.at[i] * (columns.first + i == label ? targets.label : targets.others);
    }
  });
  const float log_sum = sum.of_block();
  const float loss = log_sum - across_block(target_mean);
  if (threadIdx.x != 0) return;
  job.scratch[blockIdx.x] = log_sum;
  atomicAdd(job.loss, static_cast<double>(loss));
}

// Goes down the columns, so that the bias's gradient is summed in registers. The last rows come first, since they may
// still be in the cache.
template <typename Storage>
__global__ void __launch_bounds__(kThreads) write_logit_gradients(CrossEntropy job) {
  const Columns padded = RowSweep::columns(job.logits.stride);
  const Columns columns = RowSweep::columns(job.classes);
  const Octet bias = load_bias<Storage>(job.bias, columns);
  const Targets targets(job);
  Octet sums{};
  for (int64_t row = job.rows - 1 - RowSweep::first_row(); row >= 0 && padded.has(0); row -= RowSweep::step()) {
    Octet values = Storage::load(job.logits, row, columns);
    const int32_t label = job.labels[row];
    const float log_sum = job.scratch[row];
    for (int i = 0; i < kOctet; ++i) {
      const float target = columns.first + i == label ? targets.label : targets.others;
      const float gradient = (__expf(values.at[i] + bias.at[i] - log_sum) - target) * job.gradient_scale;
      values.at[i] = label >= 0 && columns.has(i) ? gradient : 0;
    }
    Storage::store(job.logits, row, padded, values);
    sums += values;
  }
  add_down_block<kThreads>(sums, columns, job.bias_gradient);
}

}  // namespace

void cross_entropy(const CrossEntropy& job, Stream stream) {
  with_storage(job.logits.stride, {job.logits}, {job.bias}, [&](auto storage) {
    using Storage = decltype(storage);
    launch(add_row_losses<Storage>, static_cast<unsigned>(job.rows), kThreads, stream, job);
    if (job.gradient_scale != 0)
      launch(write_logit_gradients<Storage>, RowSweep::grid(job.rows, job.logits.stride), RowSweep::block(), stream,
             job);
  });
}

}  // namespace nmt::kernels::gpu
