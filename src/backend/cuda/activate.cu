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

__device__ float apply(Activation activation, float x) {
  if (activation == Activation::kRelu) return x < 0 ? 0 : x;
  if (activation == Activation::kGelu) return x * normal_cdf(x);
  return activation == Activation::kSwish ? x * sigmoid(x) : x;
}

__device__ float smooth_slope(Activation activation, float x) {
  if (activation == Activation::kGelu) return normal_cdf(x) + 0.39894228F * x * expf(-0.5F * x * x);
  return activation == Activation::kSwish ? sigmoid(x) * (1 + x * (1 - sigmoid(x))) : 1;
}

__global__ void activate_tile(Activate job) {
  const Tile tile(job.rows, job.width);
  if (!tile.columns.has(0)) return;
  const Quad bias = tile.columns.load(job.bias);
  for (int64_t row = tile.first_row + warp_number(); row < tile.end_row; row += kWarps) {
    Quad values = tile.columns.load(job.input, row);
    const Quad residual = tile.columns.load(job.residual, row);
    const Quad mask_values = dropout_mask_values(job.dropout, row, job.first_column + tile.columns.first);
    for (int i = 0; i < kQuad; ++i)
      values.at[i] = apply(job.activation, values.at[i] + bias.at[i]) * mask_values.at[i] + residual.at[i];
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
    gradients.at[i] *= mask_values.at[i] * smooth_slope(job.activation, saved.at[i] + bias.at[i]);
  return gradients;
}

__global__ void activate_tile_backward(ActivateBackward job) {
  __shared__ Quad by_warp[kWarps][kWarp];
  const Tile tile(job.rows, job.width);
  const Quad bias = tile.columns.load(job.bias);
  Quad sums{};
  for (int64_t row = tile.first_row + warp_number(); row < tile.end_row && tile.columns.has(0); row += kWarps) {
    const Quad gradients = gradient_of(job, tile.columns, row, bias);
    if (job.input_gradient.data != nullptr) tile.columns.store(job.input_gradient, row, gradients);
    for (int i = 0; i < kQuad; ++i) sums.at[i] += gradients.at[i];
  }
  by_warp[warp_number()][lane_number()] = sums;
  __syncthreads();
  if (warp_number() != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) {
    for (int i = 0; i < kQuad; ++i) sums.at[i] += by_warp[warp][lane_number()].at[i];
  }
  tile.columns.add_atomically(job.bias_gradient, sums);
}

}  // namespace

void activate(const Activate& job, Stream stream) {
  launch(activate_tile, tiles(job.rows, job.width), kThreads, stream, job);
}

void activate_backward(const ActivateBackward& job, Stream stream) {
  launch(activate_tile_backward, tiles(job.rows, job.width), kThreads, stream, job);
}

}  // namespace nmt::kernels::gpu
