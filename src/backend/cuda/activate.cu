#include "backend/cuda/dropout.cuh"

namespace nmt::kernels::gpu {
namespace {

__device__ float normal_cdf(float x) { return 0.5F * (1 + erff(x * 0.70710678F)); }
__device__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ float tanh_cdf(float x) { return sigmoid(x * (kGeluLinear + kGeluCubic * x * x)); }

template <typename Function>
__device__ Octet each(Octet values, Function function) {
  for (float& value : values.at) value = function(value);
  return values;
}

__device__ Octet activated(Activation activation, const Octet& input) {
  if (activation == Activation::kRelu) return each(input, [](float x) { return x < 0 ? 0 : x; });
  if (activation == Activation::kGelu) return each(input, [](float x) { return x * normal_cdf(x); });
  if (activation == Activation::kSwish) return each(input, [](float x) { return x * sigmoid(x); });
  if (activation == Activation::kGeluTanh) return each(input, [](float x) { return x * tanh_cdf(x); });
  return input;
}

__device__ Octet slopes(Activation activation, const Octet& input) {
  if (activation == Activation::kRelu) return each(input, [](float x) { return x > 0 ? 1.0F : 0; });
  if (activation == Activation::kGelu)
    return each(input, [](float x) { return normal_cdf(x) + 0.39894228F * x * __expf(-0.5F * x * x); });
  if (activation == Activation::kSwish)
    return each(input, [](float x) { return sigmoid(x) * (1 + x * (1 - sigmoid(x))); });
  if (activation == Activation::kIdentity) return each(input, [](float) { return 1.0F; });
  return each(input, [](float x) {
    const float share = tanh_cdf(x);
    return share + share * (1 - share) * x * (kGeluLinear + 3 * kGeluCubic * x * x);
  });
}

__device__ uint8_t positive_bits(const Octet& values) {
  unsigned bits = 0;
  for (int i = 0; i < kOctet; ++i) bits |= (values.at[i] > 0 ? 1U : 0U) << i;
  return static_cast<uint8_t>(bits);
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) activate_rows(ActivateAndMask job) {
  const Columns columns = RowSweep::columns(job.width);
  if (!columns.has(0)) return;
  const Columns linear_columns = job.gated ? columns.shifted(columns.end) : Columns{};
  const Octet bias = Storage::load(job.bias, columns);
  const Octet linear_bias = Storage::load(job.bias, linear_columns);
  for (int64_t row = RowSweep::first_row(); row < job.rows; row += RowSweep::step()) {
    Octet values = Storage::load(job.input, row, columns);
    Octet linear = Storage::load(job.input, row, linear_columns);
    const Octet residual = Storage::load(job.residual, row, columns);
    values += bias;
    values = activated(job.activation, values);
    linear += linear_bias;
    if (job.gated) values *= linear;
    drop_out(job.dropout, row, job.first_column + columns.first, values);
    if (job.relu_mask != nullptr) job.relu_mask[(row * job.width + columns.first) / kOctet] = positive_bits(values);
    values += residual;
    Storage::store(job.output, row, columns, values);
  }
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) activate_rows_backward(ActivateBackward job) {
  const Columns columns = RowSweep::columns(job.width);
  const Octet bias = Storage::load(job.bias, columns);
  Octet sums{};
  for (int64_t row = RowSweep::first_row(); row < job.rows && columns.has(0); row += RowSweep::step()) {
    Octet gradients = Storage::load(job.output_gradient, row, columns);
    Octet saved = Storage::load(job.saved, row, columns);
    if (job.activation == Activation::kRelu) {  // The output is zero wherever ReLU or dropout blocked it.
      for (int i = 0; i < kOctet; ++i) gradients.at[i] = saved.at[i] > 0 ? gradients.at[i] * job.dropout.scale : 0;
    } else {
      drop_out(job.dropout, row, columns.first, gradients);
      saved += bias;
      gradients *= slopes(job.activation, saved);
    }
    Storage::store(job.input_gradient, row, columns, gradients);
    sums += gradients;
  }
  add_down_block<kThreads>(sums, columns, job.bias_gradient);
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) gate_rows_backward(ActivateBackward job) {
  const Columns columns = RowSweep::columns(job.width);
  const Columns linear_columns = columns.shifted(columns.end);
  const Octet bias = Storage::load(job.bias, columns);
  const Octet linear_bias = Storage::load(job.bias, linear_columns);
  Octet sums{};
  Octet linear_sums{};
  for (int64_t row = RowSweep::first_row(); row < job.rows && columns.has(0); row += RowSweep::step()) {
    Octet gradients = Storage::load(job.output_gradient, row, columns);
    Octet input = Storage::load(job.saved, row, columns);
    Octet linear = Storage::load(job.saved, row, linear_columns);
    drop_out(job.dropout, row, columns.first, gradients);
    input += bias;
    linear += linear_bias;
    Octet linear_gradients = activated(job.activation, input);
    linear_gradients *= gradients;
    gradients *= linear;
    gradients *= slopes(job.activation, input);
    Storage::store(job.input_gradient, row, columns, gradients);
    Storage::store(job.input_gradient, row, linear_columns, linear_gradients);
    sums += gradients;
    linear_sums += linear_gradients;
  }
  add_down_block<kThreads>(sums, columns, job.bias_gradient);
  add_down_block<kThreads>(linear_sums, linear_columns, job.bias_gradient);
}

}  // namespace

void activate(const ActivateAndMask& job, Stream stream) {
  with_storage(job.width, {job.input, job.residual, job.output}, {job.bias}, [&](auto storage) {
    RowSweep::run(activate_rows<decltype(storage)>, job.rows, job.width, stream, job);
  });
}

void activate_backward(const ActivateBackward& job, Stream stream) {
  with_storage(job.width, {job.output_gradient, job.saved, job.input_gradient}, {job.bias}, [&](auto storage) {
    using Storage = decltype(storage);
    RowSweep::run(job.gated ? gate_rows_backward<Storage> : activate_rows_backward<Storage>, job.rows, job.width,
                  stream, job);
  });
}

}  // namespace nmt::kernels::gpu
