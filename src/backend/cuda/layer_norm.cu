#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

constexpr int64_t kBackwardRows = 16;  // For each block.
constexpr int64_t kWarpColumns = int64_t{kWarp} * kQuad;

struct RowStatistics {
  float mean;
  float inverse_deviation;
  float mean_gradient;  // These two are for backward.
  float mean_along_input;

  __device__ float normalize(float value) const { return (value - mean) * inverse_deviation; }
};

// By a whole warp.
__device__ RowStatistics measure(const float* row, int64_t width, float epsilon, bool subtracts_mean) {
  float sum = 0;
  for (Columns columns{lane_number() * kQuad, width}; subtracts_mean && columns.has(0); columns.first += kWarpColumns) {
    const Quad values = columns.load(row);
    for (const float value : values.at) sum += value;
  }
  const float mean = across_warp(sum) / static_cast<float>(width);
  float squares = 0;
  for (Columns columns{lane_number() * kQuad, width}; columns.has(0); columns.first += kWarpColumns) {
    const Quad values = columns.load(row);
    for (int i = 0; i < kQuad; ++i) squares += columns.has(i) ? (values.at[i] - mean) * (values.at[i] - mean) : 0;
  }
  return {mean, 1 / sqrtf(across_warp(squares) / static_cast<float>(width) + epsilon), 0, 0};
}

__global__ void normalize_rows(LayerNorm job) {
  const int64_t row = block_number() * kWarps + warp_number();
  if (row >= job.rows) return;
  const float* input = job.input + row * job.width;
  const RowStatistics statistics = measure(input, job.width, job.epsilon, job.beta != nullptr);
  for (Columns columns{lane_number() * kQuad, job.width}; columns.has(0); columns.first += kWarpColumns) {
    Quad values = columns.load(input);
    const Quad gamma = columns.load(job.gamma);
    const Quad beta = columns.load(job.beta);
    for (int i = 0; i < kQuad; ++i) values.at[i] = statistics.normalize(values.at[i]) * gamma.at[i] + beta.at[i];
    columns.store(job.output, row, values);
  }
}

__device__ RowStatistics measure_with_gradient(const LayerNormBackward& job, int64_t row) {
  const float* input = job.input + row * job.width;
  RowStatistics statistics = measure(input, job.width, job.epsilon, job.subtracts_mean);
  float sum = 0;
  float sum_along_input = 0;
  for (Columns columns{lane_number() * kQuad, job.width}; columns.has(0); columns.first += kWarpColumns) {
    const Quad values = columns.load(input);
    const Quad gradients = columns.load(job.output_gradient, row);
    const Quad gamma = columns.load(job.gamma);
    for (int i = 0; i < kQuad; ++i) {
      sum += gradients.at[i] * gamma.at[i];
      sum_along_input += gradients.at[i] * gamma.at[i] * statistics.normalize(values.at[i]);
    }
  }
  statistics.mean_gradient = job.subtracts_mean ? across_warp(sum) / static_cast<float>(job.width) : 0;
  statistics.mean_along_input = across_warp(sum_along_input) / static_cast<float>(job.width);
  return statistics;
}

// First each warp measures whole rows; then each thread goes down its own columns, summing the weights' gradients.
__global__ void normalize_rows_backward(LayerNormBackward job) {
  __shared__ RowStatistics by_row[kBackwardRows];
  const int64_t first = block_number() * kBackwardRows;
  const int64_t end = first + kBackwardRows < job.rows ? first + kBackwardRows : job.rows;
  for (int64_t row = first + warp_number(); row < end; row += kWarps) {
    const RowStatistics statistics = measure_with_gradient(job, row);
    if (lane_number() == 0) by_row[row - first] = statistics;
  }
  __syncthreads();
  for (Columns columns{thread_number() * kQuad, job.width}; columns.has(0); columns.first += kWarps * kWarpColumns) {
    const Quad gamma = columns.load(job.gamma);
    Quad gamma_sums{};
    Quad beta_sums{};
    for (int64_t row = first; row < end; ++row) {
      const RowStatistics statistics = by_row[row - first];
      const Quad values = columns.load(job.input + row * job.width);
      const Quad gradients = columns.load(job.output_gradient, row);
      Quad results = columns.load(job.addend != nullptr ? job.addend + row * job.width : nullptr);
      for (int i = 0; i < kQuad; ++i) {
        const float normalized = statistics.normalize(values.at[i]);
        gamma_sums.at[i] += gradients.at[i] * normalized;
        beta_sums.at[i] += gradients.at[i];
        results.at[i] += statistics.inverse_deviation * (gradients.at[i] * gamma.at[i] - statistics.mean_gradient -
                                                         normalized * statistics.mean_along_input);
      }
      columns.store({job.input_gradient, job.width, Type::kFloat32}, row, results);
    }
    columns.add_atomically(job.gamma_gradient, gamma_sums);
    columns.add_atomically(job.beta_gradient, beta_sums);
  }
}

}  // namespace

void layer_norm(const LayerNorm& job, Stream stream) {
  launch(normalize_rows, ceil_div(job.rows, kWarps), kThreads, stream, job);
}

void layer_norm_backward(const LayerNormBackward& job, Stream stream) {
  launch(normalize_rows_backward, ceil_div(job.rows, kBackwardRows), kThreads, stream, job);
}

}  // namespace nmt::kernels::gpu
