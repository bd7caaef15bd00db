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

// Adds this share of the loss of the block's row, and returns its log sum.
template <typename Storage>
__device__ float add_row_loss(const CrossEntropy& job, int32_t label, float share) {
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
  if (threadIdx.x == 0) atomicAdd(job.loss, static_cast<double>(share * loss));
  return log_sum;
}

// One block for each row. Leaves the row's log sum in the scratch space.
template <typename Storage>
__global__ void __launch_bounds__(kThreads) add_row_losses(CrossEntropy job) {
  const int32_t label = job.labels[blockIdx.x];
  if (label < 0) return;
  const float log_sum = add_row_loss<Storage>(job, label, 1);
  if (threadIdx.x == 0) job.scratch[blockIdx.x] = log_sum;
}

// Of one row of each of two passes. A gap is the first pass's logit less the second's.
struct PairedRow {
  float log_sums[2];
  float mean_gaps[2];  // Under each pass's probabilities.
};

template <typename Storage>
__global__ void __launch_bounds__(kThreads) add_paired_row_losses(PairedCrossEntropy pair) {
  const int32_t label = pair.first.labels[blockIdx.x];
  if (label < 0) return;
  CrossEntropy second = pair.first;
  second.logits = pair.second_logits;
  PairedRow row{{add_row_loss<Storage>(pair.first, label, 0.5F), add_row_loss<Storage>(second, label, 0.5F)}, {}};
  for_each_octet<Storage>(pair.first, [&](Columns columns, const Octet& logits) {
    const Octet others = Storage::load(second.logits, blockIdx.x, columns);
    const Octet bias = load_bias<Storage>(second.bias, columns);
    for (int i = 0; i < kOctet; ++i) {
      if (!columns.has(i)) continue;
      const float other = others.at[i] + bias.at[i];
      row.mean_gaps[0] += __expf(logits.at[i] - row.log_sums[0]) * (logits.at[i] - other);
      row.mean_gaps[1] += __expf(other - row.log_sums[1]) * (logits.at[i] - other);
    }
  });
  for (float& gap : row.mean_gaps) gap = across_block(gap);
  if (threadIdx.x == 0) reinterpret_cast<PairedRow*>(second.scratch)[blockIdx.x] = row;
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

template <typename Storage>
__global__ void __launch_bounds__(kThreads) write_paired_logit_gradients(PairedCrossEntropy pair) {
  const CrossEntropy& job = pair.first;
  const Columns padded = RowSweep::columns(job.logits.stride);
  const Columns columns = RowSweep::columns(job.classes);
  const Octet bias = load_bias<Storage>(job.bias, columns);
  const Targets targets(job);
  const float half = job.gradient_scale / 2;
  const float pull = job.gradient_scale * pair.consistency / 4;
  Octet sums{};
  for (int64_t row = job.rows - 1 - RowSweep::first_row(); row >= 0 && padded.has(0); row -= RowSweep::step()) {
    Octet first = Storage::load(job.logits, row, columns);
    Octet second = Storage::load(pair.second_logits, row, columns);
    const int32_t label = job.labels[row];
    const PairedRow known = reinterpret_cast<const PairedRow*>(job.scratch)[row];
    for (int i = 0; i < kOctet; ++i) {
      const float target = columns.first + i == label ? targets.label : targets.others;
      const float gap = first.at[i] - second.at[i];
      const float p = __expf(first.at[i] + bias.at[i] - known.log_sums[0]);
      const float q = __expf(second.at[i] + bias.at[i] - known.log_sums[1]);
      const bool counts = label >= 0 && columns.has(i);
      first.at[i] = counts ? half * (p - target) + pull * (p - q + p * (gap - known.mean_gaps[0])) : 0;
      second.at[i] = counts ? half * (q - target) + pull * (q - p - q * (gap - known.mean_gaps[1])) : 0;
    }
    Storage::store(job.logits, row, padded, first);
    Storage::store(pair.second_logits, row, padded, second);
    sums += first;
    sums += second;
  }
  add_down_block<kThreads>(sums, columns, job.bias_gradient);
}

}  // namespace

void paired_cross_entropy(const PairedCrossEntropy& pair, Stream stream) {
  const CrossEntropy& job = pair.first;
  with_storage(job.logits.stride, {job.logits, pair.second_logits}, {job.bias}, [&](auto storage) {
    using Storage = decltype(storage);
    launch(add_paired_row_losses<Storage>, static_cast<unsigned>(job.rows), kThreads, stream, pair);
    RowSweep::run(write_paired_logit_gradients<Storage>, job.rows, job.logits.stride, stream, pair);
  });
}

void cross_entropy(const CrossEntropy& job, Stream stream) {
  with_storage(job.logits.stride, {job.logits}, {job.bias}, [&](auto storage) {
    using Storage = decltype(storage);
    launch(add_row_losses<Storage>, static_cast<unsigned>(job.rows), kThreads, stream, job);
    if (job.gradient_scale != 0)
      RowSweep::run(write_logit_gradients<Storage>, job.rows, job.logits.stride, stream, job);
  });
}

}  // namespace nmt::kernels::gpu
