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

template <Activation Kind>
Floats apply(Floats x) {
  if constexpr (Kind == Activation::kRelu) return x < 0.0F ? Floats{} : x;
  if constexpr (Kind == Activation::kGelu) return x * normal_cdf(x);
  if constexpr (Kind == Activation::kSwish) return x * sigmoid(x);
  return x;
}

template <Activation Kind>
Floats smooth_slope(Floats x) {
  if constexpr (Kind == Activation::kGelu) return normal_cdf(x) + 0.39894228F * x * bell(x);
  const Floats gate = sigmoid(x);
  return gate * (1.0F + x * (1.0F - gate));
}

template <Activation Kind>
void forward(const Activate job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto dropout = DropoutLanes::along_row(job.dropout, row, job.first_column);
    for_each_vector(job.width, [&](int64_t column, auto lanes) {
      Floats value = lanes.load(job.input, row, column);
      if (job.bias != nullptr) value += lanes.load(job.bias + column);
      value = apply<Kind>(value) * dropout.mask_values(column);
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
      if constexpr (Kind == Activation::kGelu || Kind == Activation::kSwish) {
        const Floats bias = job.bias != nullptr ? lanes.load(job.bias + column) : Floats{};
        gradient *= smooth_slope<Kind>(lanes.load(job.saved, row, column) + bias);
      }
      if (job.input_gradient.data != nullptr) lanes.store(job.input_gradient, row, column, gradient);
      if (job.bias_gradient != nullptr)
        lanes.store(job.bias_gradient + column, lanes.load(job.bias_gradient + column) + gradient);
    });
  }
}

}  // namespace

void activate(const Activate& job) {
  switch (job.activation) {
    case Activation::kIdentity:
      return forward<Activation::kIdentity>(job);
    case Activation::kRelu:
      return forward<Activation::kRelu>(job);
    case Activation::kGelu:
      return forward<Activation::kGelu>(job);
    case Activation::kSwish:
      return forward<Activation::kSwish>(job);
  }
}

void activate_backward(const ActivateBackward& job) {
  switch (job.activation) {
    case Activation::kIdentity:
      return backward<Activation::kIdentity>(job);
    case Activation::kRelu:
      return backward<Activation::kRelu>(job);
    case Activation::kGelu:
      return backward<Activation::kGelu>(job);
    case Activation::kSwish:
      return backward<Activation::kSwish>(job);
  }
}

}  // namespace nmt::kernels::NMT_ISA
