#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

// A block takes a warp's width of columns, and its warps take these rows in turn.
constexpr int64_t kTileRows = 64;
constexpr int64_t kTileColumns = int64_t{kWarp} * kQuad;

int64_t tiles(int64_t rows, int64_t width) { return ceil_div(rows, kTileRows) * ceil_div(width, kTileColumns); }

struct Tile {
  __device__ Tile(int64_t rows, int64_t width)
      : columns{block_number() % ceil_div(width, kTileColumns) * kTileColumns + lane_number() * kQuad, width},
        first_row(block_number() / ceil_div(width, kTileColumns) * kTileRows),
        end_row(first_row + kTileRows < rows ? first_row + kTileRows : rows) {}

  // The same columns of a gated input's second half.
  __device__ Columns linear_columns() const { return {columns.first + columns.width, 2 * columns.width}; }

  Columns columns;
  int64_t first_row;
  int64_t end_row;
};

__device__ uint32_t hash(uint32_t value) {
  value = (value ^ (value >> 16U)) * kHashFirstFactor;
  value = (value ^ (value >> 15U)) * kHashSecondFactor;
  return value ^ (value >> 16U);
}

__device__ Quad dropout_mask_values(const DropoutMask& mask, int64_t row, int64_t column) {
  Quad mask_values{{1, 1, 1, 1}};
  if (mask.threshold == 0) return mask_values;
  const uint32_t key = hash(hash(mask.key_low + mask.token_offset + static_cast<uint32_t>(row)) ^ mask.key_high);
  for (int i = 0; i < kQuad; ++i)
    mask_values.at[i] = hash(key + static_cast<uint32_t>(column + i)) >> 8U >= mask.threshold ? mask.scale : 0;
  return mask_values;
}

__device__ float normal_cdf(float x) { return 0.5F * (1 + erff(x * 0.70710678F)); }
__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ float tanh_cdf(float x) { return sigmoid(x * (kGeluLinear + kGeluCubic * x * x)); }

__device__ float apply(Activation activation, float x) {
  if (activation == Activation::kRelu) return x < 0 ? 0 : x;
  if (activation == Activation::kGelu) return x * normal_cdf(x);
  if (activation == Activation::kGeluTanh) return x * tanh_cdf(x);
  return activation == Activation::kSwish ? x * sigmoid(x) : x;
}

__device__ float slope(Activation activation, float x) {
  if (activation == Activation::kRelu) return x > 0 ? 1 : 0;
  if (activation == Activation::kGeluTanh) {
    const float share = tanh_cdf(x);
    return share + share * (1 - share) * x * (kGeluLinear + 3 * kGeluCubic * x * x);
  }
  if (activation == Activation::kGelu) return normal_cdf(x) + 0.39894228F * x * expf(-0.5F * x * x);
  return activation == Activation::kSwish ? sigmoid(x) * (1 + x * (1 - sigmoid(x))) : 1;
}

__global__ void activate_tile(Activate job) {
  const Tile tile(job.rows, job.width);
  if (!tile.columns.has(0)) return;
  const Quad bias = tile.columns.load(job.bias);
  const Quad linear_bias = tile.linear_columns().load(job.gated ? job.bias : nullptr);
  for (int64_t row = tile.first_row + warp_number(); row < tile.end_row; row += kWarps) {
    Quad values = tile.columns.load(job.input, row);
    const Quad residual = tile.columns.load(job.residual, row);
    Quad factors = dropout_mask_values(job.dropout, row, job.first_column + tile.columns.first);
    if (job.gated) {
      const Quad linear = tile.linear_columns().load(job.input, row);
      for (int i = 0; i < kQuad; ++i) factors.at[i] *= linear.at[i] + linear_bias.at[i];
    }
    for (int i = 0; i < kQuad; ++i)
      values.at[i] = apply(job.activation, values.at[i] + bias.at[i]) * factors.at[i] + residual.at[i];
    tile.columns.store(job.output, row, values);
  }
}

__device__ Quad gradient_of(const ActivateBackward& job, const Columns& columns, int64_t row, const Quad& bias) {
  Quad gradients = columns.load(job.output_gradient, row);
  const Quad saved = job.activation == Activation::kIdentity ? Quad{} : columns.load(job.saved, row);
  if (job.activation == Activation::kRelu) {  // The output is zero wherever ReLU or dropout blocked it.
    for (int i = 0; i < kQuad; ++i) gradients.at[i] = saved.at[i] > 0 ? gradients.at[i] * job.dropout.scale : 0;
    return gradients;
  }
  const Quad mask_values = dropout_mask_values(job.dropout, row, columns.first);
  for (int i = 0; i < kQuad; ++i)
    gradients.at[i] *= mask_values.at[i] * slope(job.activation, saved.at[i] + bias.at[i]);
  return gradients;
}

// Every thread of the block must call it.
__device__ void add_across_warps(Quad sums, const Columns& columns, float* total) {
  __shared__ Quad by_warp[kWarps][kWarp];
  by_warp[warp_number()][lane_number()] = sums;
  __syncthreads();
  if (warp_number() != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) {
    for (int i = 0; i < kQuad; ++i) sums.at[i] += by_warp[warp][lane_number()].at[i];
  }
  columns.add_atomically(total, sums);
}

__device__ void keep_gradients(const ActivateBackward& job, const Columns& columns, int64_t row, const Quad& gradients,
                               Quad& sums) {
  if (job.input_gradient.data != nullptr) columns.store(job.input_gradient, row, gradients);
  for (int i = 0; i < kQuad; ++i) sums.at[i] += gradients.at[i];
}

__global__ void activate_tile_backward(ActivateBackward job) {
  const Tile tile(job.rows, job.width);
  const Quad bias = tile.columns.load(job.bias);
  Quad sums{};
  for (int64_t row = tile.first_row + warp_number(); row < tile.end_row && tile.columns.has(0); row += kWarps)
    keep_gradients(job, tile.columns, row, gradient_of(job, tile.columns, row, bias), sums);
  add_across_warps(sums, tile.columns, job.bias_gradient);
}

__global__ void gate_tile_backward(ActivateBackward job) {
  const Tile tile(job.rows, job.width);
  const Quad bias = tile.columns.load(job.bias);
  const Quad linear_bias = tile.linear_columns().load(job.bias);
  Quad sums{};
  Quad linear_sums{};
  for (int64_t row = tile.first_row + warp_number(); row < tile.end_row && tile.columns.has(0); row += kWarps) {
    const Quad gradients = tile.columns.load(job.output_gradient, row);
    const Quad mask_values = dropout_mask_values(job.dropout, row, tile.columns.first);
    Quad activated = tile.columns.load(job.saved, row);  // Each of these two becomes its gradient.
    Quad linear = tile.linear_columns().load(job.saved, row);
    for (int i = 0; i < kQuad; ++i) {
      const float gradient = gradients.at[i] * mask_values.at[i];
      const float x = activated.at[i] + bias.at[i];
      activated.at[i] = gradient * (linear.at[i] + linear_bias.at[i]) * slope(job.activation, x);
      linear.at[i] = gradient * apply(job.activation, x);
    }
    keep_gradients(job, tile.columns, row, activated, sums);
    keep_gradients(job, tile.linear_columns(), row, linear, linear_sums);
  }
  add_across_warps(sums, tile.columns, job.bias_gradient);
  __syncthreads();  // The first warp may still be reading.
  add_across_warps(linear_sums, tile.linear_columns(), job.bias_gradient);
}

}  // namespace

void activate(const Activate& job, Stream stream) {
  launch(activate_tile, tiles(job.rows, job.width), kThreads, stream, job);
}

void activate_backward(const ActivateBackward& job, Stream stream) {
  launch(job.gated ? gate_tile_backward : activate_tile_backward, tiles(job.rows, job.width), kThreads, stream, job);
}

}  // namespace nmt::kernels::gpu
