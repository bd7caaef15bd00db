#include "backend/cuda/dropout.cuh"

// The threads of one y hold a whole row in their registers, so each value is read once.
namespace nmt::kernels::gpu {
namespace {

constexpr int kMostRowThreads = kMostNormWidth / kOctet;

// Means over a row. Every thread of the block must ask for each.
class RowMeans {
 public:
  __device__ explicit RowMeans(int64_t width) : share_(1 / static_cast<float>(width)) {}

  __device__ float2 of(float2 sums) {
    if (blockDim.x <= kWarp)
      return {across_lanes(blockDim.x, sums.x) * share_, across_lanes(blockDim.x, sums.y) * share_};
    // The two halves take turns. By the time one is written again, a later barrier has seen all its readers pass.
    __shared__ float2 by_warp[2][kMostRowThreads / kWarp];
    const unsigned warps = blockDim.x / kWarp;
    float2* const row = by_warp[turn_ ^= 1] + threadIdx.y * warps;
    sums = {across_lanes(kWarp, sums.x), across_lanes(kWarp, sums.y)};
    if (lane_number() == 0) row[threadIdx.x / kWarp] = sums;
    __syncthreads();
    sums = {};
    for (unsigned warp = 0; warp < warps; ++warp) sums = {sums.x + row[warp].x, sums.y + row[warp].y};
    return {sums.x * share_, sums.y * share_};
  }

 private:
  float share_;
  int turn_ = 0;
};

__device__ float sum_of(const Octet& values) {
  float sum = 0;
  for (const float value : values.at) sum += value;
  return sum;
}

__device__ float dot(Octet first, const Octet& second) {
  first *= second;
  return sum_of(first);
}

__device__ void subtract(float mean, Columns columns, Octet& values) {
  for (int i = 0; i < kOctet; ++i) values.at[i] = columns.has(i) ? values.at[i] - mean : 0;
}

// Calls body(row, columns) equally often in all threads of the block. Past the last row, there are no columns.
template <typename Body>
__device__ void for_each_row(int64_t rows, int64_t width, Body body) {
  for (int64_t first = blockIdx.y * blockDim.y; first < rows; first += RowSweep::step())
    body(first + threadIdx.y, RowSweep::columns(first + threadIdx.y < rows ? width : 0));
}

template <typename Storage>
__global__ void __launch_bounds__(kMostRowThreads, 1) normalize_rows(AddAndNorm job) {
  const LayerNorm& norm = job.norm;
  const Octet bias = Storage::load(job.bias, RowSweep::columns(norm.width));
  const Octet gamma = Storage::load(norm.gamma, RowSweep::columns(norm.width));
  const Octet beta = Storage::load(norm.beta, RowSweep::columns(norm.width));
  RowMeans means(norm.width);
  for_each_row(norm.rows, norm.width, [&](int64_t row, Columns columns) {
    Octet values = Storage::load(norm.input + row * norm.width, columns);
    Octet branch = Storage::load(job.branch, row, columns);
    if (job.sum != nullptr) {
      branch += bias;
      drop_out(job.dropout, row, columns.first, branch);
      values += branch;
      Storage::store(job.sum + row * norm.width, columns, values);
    }
    if (norm.beta != nullptr) subtract(means.of({sum_of(values), 0}).x, columns, values);
    const float inverse_deviation = rsqrtf(means.of({dot(values, values), 0}).x + norm.epsilon);
    for (int i = 0; i < kOctet; ++i) values.at[i] = values.at[i] * inverse_deviation * gamma.at[i] + beta.at[i];
    Storage::store(norm.output, row, columns, values);
  });
}

template <typename Storage>
__global__ void __launch_bounds__(kMostRowThreads) normalize_rows_backward(AddAndNormBackward job) {
  const LayerNormBackward& norm = job.norm;
  const Columns own = RowSweep::columns(norm.width);
  const Octet gamma = Storage::load(norm.gamma, own);
  Octet gamma_sums{};
  Octet beta_sums{};
  Octet bias_sums{};
  RowMeans means(norm.width);
  for_each_row(norm.rows, norm.width, [&](int64_t row, Columns columns) {
    Octet values = Storage::load(norm.input + row * norm.width, columns);
    Octet results = Storage::load(row_at(norm.addend, row, norm.width), columns);
    const Octet gradients =
        norm.output_gradient.type == Type::kFloat32
            ? Storage::load(static_cast<const float*>(norm.output_gradient.data) + row * norm.width, columns)
            : Storage::load(norm.output_gradient, row, columns);
    Octet scaled = gradients;
    scaled *= gamma;
    const float2 mean = norm.subtracts_mean ? means.of({sum_of(values), sum_of(scaled)}) : float2{};
    subtract(mean.x, columns, values);
    const float2 spread = means.of({dot(values, values), dot(values, scaled)});
    const float inverse_deviation = rsqrtf(spread.x + norm.epsilon);
    for (int i = 0; i < kOctet; ++i) {
      const float normalized = values.at[i] * inverse_deviation;
      gamma_sums.at[i] += gradients.at[i] * normalized;
      results.at[i] += inverse_deviation * (scaled.at[i] - mean.y - normalized * spread.y * inverse_deviation);
    }
    beta_sums += gradients;
    Storage::store(norm.input_gradient + row * norm.width, columns, results);
    drop_out(job.dropout, row, columns.first, results);
    Storage::store(job.branch_gradient, row, columns, results);
    bias_sums += results;
  });
  add_down_block<kMostRowThreads>(gamma_sums, own, norm.gamma_gradient);
  add_down_block<kMostRowThreads>(beta_sums, own, norm.beta_gradient);
  add_down_block<kMostRowThreads>(bias_sums, own, job.bias_gradient);
}

template <typename Job>
void launch_over_rows(void (*kernel)(Job), const Job& job, Stream stream) {
  const bool fits_half_a_warp = job.norm.width <= kWarp / 2 * kOctet;
  const auto row_threads =
      static_cast<unsigned>(fits_half_a_warp ? kWarp / 2 : ceil_div(job.norm.width, kWarp * kOctet) * kWarp);
  const dim3 block{row_threads, std::max(1U, kThreads / row_threads)};
  launch(kernel, {1, resident_blocks(kernel, block, ceil_div(job.norm.rows, block.y))}, block, stream, job);
}

}  // namespace

void add_and_norm(const AddAndNorm& job, Stream stream) {
  const LayerNorm& norm = job.norm;
  with_storage(norm.width, {job.branch, norm.output}, {norm.input, norm.gamma, norm.beta, job.bias, job.sum},
               [&](auto storage) { launch_over_rows(normalize_rows<decltype(storage)>, job, stream); });
}

void add_and_norm_backward(const AddAndNormBackward& job, Stream stream) {
  const LayerNormBackward& norm = job.norm;
  const bool is_wide = norm.output_gradient.type == Type::kFloat32;  // As after the last norm, and with post-norm.
  with_storage(
      norm.width, {is_wide ? Matrix{} : norm.output_gradient, job.branch_gradient},
      {norm.input, norm.gamma, norm.addend, norm.input_gradient, static_cast<const float*>(norm.output_gradient.data)},
      [&](auto storage) { launch_over_rows(normalize_rows_backward<decltype(storage)>, job, stream); });
}

}  // namespace nmt::kernels::gpu
