#include "nn/linear.h"

#include "base/units.h"

namespace nmt {

Linear::Linear(const Parameters& parameters, const std::string& name, const LoraSpec& lora)
    : Linear(WeightMatrix(parameters, name + "/weight"), parameters.find(name + "/bias")) {
  if (parameters.find(name + "/" + kLoraA) != nullptr) adapter_ = std::make_shared<Adapter>(parameters, name, lora);
}

Linear Linear::in(const Context& context, const UploadedSentences* rows) const {
  Linear linear = *this;
  if (!adapter_) return linear;
  linear.adapter_dropout_ = context.dropout(adapter_->dropout_rate(), group(), adapter_->name());
  if (rows != nullptr) linear.adapter_dropout_.token_offset = rows->host.token_offset;
  linear.keeps_adapter_apart_ = linear.adapter_dropout_.rate > 0 || context.state != nullptr;
  return linear;
}

void Linear::for_each_operand(Backend& backend, const std::function<void(const Tensor&, int64_t)>& body) const {
  if (adapter_ && !keeps_adapter_apart_) {
    const Tensor merged = weight_.widened(backend);
    adapter_->merge_into(backend, merged);
    return body(merged, 0);
  }
  if (weight_.is_ready() || !weight_.parameter().vocabulary) return body(weight_.operand(backend), 0);
  constexpr int64_t kRowMultiple = 64;
  const int64_t rows = divide_rounding_up(8 * kMiB, weight_.parameter().shape[1] * kRowMultiple) * kRowMultiple;
  for (int64_t first = 0; first < padded_outputs(); first += rows)
    body(weight_.widened_rows(backend, first, std::min(rows, padded_outputs() - first)), first);
}

Tensor Linear::forward(Backend& backend, const Tensor& input, const Epilogue& epilogue) const {
  const Tensor& like = epilogue.residual.defined() ? epilogue.residual : input;
  Tensor output = epilogue.output.defined() ? epilogue.output : like.new_empty({input.size(0), outputs()});
  const Pointwise step{.bias = bias(),
                       .activation = epilogue.activation,
                       .dropout = epilogue.dropout,
                       .bias_copy = bias_ != nullptr ? bias_->compute_copy.flatten() : Tensor(),
                       .relu_mask = epilogue.relu_mask};
  if (epilogue.next_norm && !backend.fuses_epilogue(step, /*has_residual=*/true)) {
    *epilogue.normed =
        backend.add_and_norm(step, multiply(backend, input), epilogue.residual, output, *epilogue.next_norm);
  } else if (keeps_adapter_apart_) {
    backend.activate(step, multiply(backend, input, epilogue.residual.defined() ? Tensor() : output), epilogue.residual,
                     output);
  } else {
    for_each_operand(backend, [&](const Tensor& weight, int64_t) {
      backend.linear(input, weight, step, epilogue.residual, output);
    });
  }
  return output;
}

Tensor Linear::multiply(Backend& backend, const Tensor& input, Tensor output) const {
  if (!output.defined()) output = input.new_empty({input.size(0), padded_outputs()});
  for_each_operand(backend, [&](const Tensor& weight, int64_t first) {
    backend.gemm(input, weight.t(), output.narrow(1, first, weight.size(0)), Write::kReplace);
  });
  if (keeps_adapter_apart_) adapter_->add_to_output(backend, input, adapter_dropout_, output);
  return output;
}

// Returns what an adapter that is kept apart adds to the input's gradient.
Tensor Linear::add_weight_gradients(Backend& backend, const Tensor& input, const Tensor& gradient) const {
  if (adapter_) return adapter_->backward(backend, input, adapter_dropout_, gradient);
  if (const Parameter* rows = weight_.new_rows()) {
    backend.gemm(gradient.narrow(1, weight_.first_new_row(), rows->shape[0]).t(), input, rows->gradient, Write::kAdd);
  } else {
    backend.gemm(gradient.t(), input, weight_.parameter().padded_gradient, Write::kAdd);
  }
  return {};
}

Tensor Linear::multiply_backward(Backend& backend, const LazyTensor& input, const Tensor& gradient,
                                 const GradientOut& out) const {
  const Tensor adapters_share = trainable() ? add_weight_gradients(backend, input(), gradient) : Tensor();
  if (!out.is_wanted) return {};
  Tensor result =
      out.tensor.defined() ? out.tensor : gradient.new_empty({gradient.size(0), weight_.parameter().shape[1]});
  for_each_operand(backend, [&](const Tensor& weight, int64_t first) {
    backend.gemm(gradient.narrow(1, first, weight.size(0)), weight, result, first == 0 ? out.write : Write::kAdd);
  });
  if (adapters_share.defined()) result.add_(adapters_share);
  return result;
}

Tensor Linear::backward_through_relu(Backend& backend, const Tensor& input, const Tensor& gradient,
                                     const Pointwise& step, const Tensor& steps_bias_gradient) const {
  if (trainable()) add_weight_gradients(backend, input, gradient);
  Tensor result = input.new_empty(input.sizes());
  backend.gemm_through_relu(gradient, weight_.operand(backend), step, input, result, steps_bias_gradient);
  return result;
}

}  // namespace nmt
