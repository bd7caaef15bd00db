#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

Floats sigmoid(Floats x) {
  const Floats decay = exp_of_negative(-magnitude(x));
  return (x < 0.0F ? decay : splat(1)) / (1.0F + decay);
}

Floats bell(Floats x) { return exp_of_negative(-0.5F * x * x); }

// The standard normal distribution function, within 1e-7 (Abramowitz and Stegun, 7.1.26).
Floats normal_cdf(Floats x) {
  const Floats t = 1.0F / (1.0F + 0.231641888F * magnitude(x));
  const Floats series =
      ((((1.061405429F * t - 1.453152027F) * t + 1.421413741F) * t - 0.284496736F) * t + 0.254829592F) * t;
  const Floats tail = 0.5F * series * bell(x);
  return x < 0.0F ? tail : 1.0F - tail;
}

Floats tanh_cdf(Floats x) { return sigmoid(x * (kGeluLinear + kGeluCubic * x * x)); }

template <Activation Kind>
Floats apply(Floats x) {
  if constexpr (Kind == Activation::kRelu) return x < 0.0F ? Floats{} : x;
  if constexpr (Kind == Activation::kGelu) return x * normal_cdf(x);
  if constexpr (Kind == Activation::kSwish) return x * sigmoid(x);
  if constexpr (Kind == Activation::kGeluTanh) return x * tanh_cdf(x);
  return x;
}

template <Activation Kind>
Floats slope(Floats x) {
  if constexpr (Kind == Activation::kIdentity) return splat(1);
  if constexpr (Kind == Activation::kRelu) return x > 0.0F ? splat(1) : Floats{};
  if constexpr (Kind == Activation::kGelu) return normal_cdf(x) + 0.39894228F * x * bell(x);
  if constexpr (Kind == Activation::kGeluTanh) {
    const Floats share = tanh_cdf(x);
    return share + share * (1.0F - share) * x * (kGeluLinear + 3 * kGeluCubic * x * x);
  }
  const Floats gate = sigmoid(x);
  return gate * (1.0F + x * (1.0F - gate));
}

template <typename Lanes>
[[gnu::always_inline]] inline Floats with_bias(const Matrix& input, const float* bias, int64_t row, int64_t column,
                                               Lanes lanes) {
  const Floats value = lanes.load(input, row, column);
  return bias != nullptr ? value + lanes.load(bias + column) : value;
}

template <typename Lanes>
[[gnu::always_inline]] inline void store_gradient(const ActivateBackward& job, int64_t row, int64_t column, Lanes lanes,
                                                  Floats gradient) {
  if (job.input_gradient.data != nullptr) lanes.store(job.input_gradient, row, column, gradient);
  if (job.bias_gradient != nullptr)
    lanes.store(job.bias_gradient + column, lanes.load(job.bias_gradient + column) + gradient);
}

template <Activation Kind>
void forward(const Activate job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto dropout = DropoutLanes::along_row(job.dropout, row, job.first_column);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      Floats value = apply<Kind>(with_bias(job.input, job.bias, row, column, lanes)) * dropout.mask_values(column);
      if (job.gated) value *= with_bias(job.input, job.bias, row, job.width + column, lanes);
      if (job.residual.data != nullptr) value += lanes.load(job.residual, row, column);
      lanes.store(job.output, row, column, value);
    });
  }
}

template <Activation Kind>
void backward(const ActivateBackward job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto dropout = DropoutLanes::along_row(job.dropout, row);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      Floats gradient = lanes.load(job.output_gradient, row, column);
      if constexpr (Kind == Activation::kRelu) {
        // The output is zero wherever ReLU or dropout blocked it, so the mask needn't be made again.
        gradient = lanes.load(job.saved, row, column) > 0.0F ? gradient * job.dropout.scale : Floats{};
      } else {
        gradient *= dropout.mask_values(column);
      }
      if constexpr (Kind != Activation::kIdentity && Kind != Activation::kRelu)
        gradient *= slope<Kind>(with_bias(job.saved, job.bias, row, column, lanes));
      store_gradient(job, row, column, lanes, gradient);
    });
  }
}

template <Activation Kind>
void gated_backward(const ActivateBackward job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto dropout = DropoutLanes::along_row(job.dropout, row);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      const Floats gradient = lanes.load(job.output_gradient, row, column) * dropout.mask_values(column);
      const Floats x = with_bias(job.saved, job.bias, row, column, lanes);
      const Floats linear = with_bias(job.saved, job.bias, row, job.width + column, lanes);
      store_gradient(job, row, column, lanes, gradient * linear * slope<Kind>(x));
      store_gradient(job, row, job.width + column, lanes, gradient * apply<Kind>(x));
    });
  }
}

// Calls body<activation>(), so that each has a loop of its own.
template <typename Body>
void specialize(Activation activation, Body body) {
  switch (activation) {
    case Activation::kIdentity:
      return body.template operator()<Activation::kIdentity>();
    case Activation::kRelu:
      return body.template operator()<Activation::kRelu>();
    case Activation::kGelu:
      return body.template operator()<Activation::kGelu>();
    case Activation::kSwish:
      return body.template operator()<Activation::kSwish>();
    case Activation::kGeluTanh:
      return body.template operator()<Activation::kGeluTanh>();
  }
}

}  // namespace

void activate(const Activate& job) {
  specialize(job.activation, [&]<Activation Kind> { forward<Kind>(job); });
}

void activate_backward(const ActivateBackward& job) {
  specialize(job.activation, [&]<Activation Kind> { job.gated ? gated_backward<Kind>(job) : backward<Kind>(job); });
}

}  // namespace nmt::kernels::NMT_ISA
