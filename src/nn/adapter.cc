#include "nn/adapter.h"

namespace nmt {
namespace {

Tensor dropped(Backend& backend, const Tensor& input, const Dropout& dropout) {
  if (dropout.rate == 0) return input;
  Tensor output = input.new_empty(input.sizes());
  backend.activate({.dropout = dropout}, input, {}, output);
  return output;
}

}  // namespace

Adapter::Adapter(const Parameters& parameters, const std::string& linear, const LoraSpec& lora)
    : a_(parameters, linear + "/" + kLoraA), b_(parameters, linear + "/" + kLoraB), lora_(lora) {
  const Parameter& b = b_.parameter();
  for (const int64_t block : b.adapted_blocks)
    maps_.push_back({std::ssize(maps_), block, lora.rank, b.shape[0] / std::ssize(b.adapted_blocks)});
}

void Adapter::merge_into(Backend& backend, const Tensor& weight) const {
  const Tensor a = a_.widened(backend, lora_.scale());
  const Tensor b = b_.operand(backend);
  for (const Map& map : maps_) backend.gemm(map.of_b(b), map.of_ranks(a, 0), map.of_outputs(weight, 0), Write::kAdd);
}

void Adapter::add_to_output(Backend& backend, const Tensor& input, const Dropout& dropout, const Tensor& output) const {
  const Tensor low = backend.matmul(dropped(backend, input, dropout), a_.widened(backend, lora_.scale()).t());
  const Tensor b = b_.operand(backend);
  for (const Map& map : maps_)
    backend.gemm(map.of_ranks(low, 1), map.of_b(b).t(), map.of_outputs(output, 1), Write::kAdd);
}

Tensor Adapter::backward(Backend& backend, const Tensor& input, const Dropout& dropout, const Tensor& gradient) const {
  const Tensor seen = dropped(backend, input, dropout);
  const Tensor low = backend.matmul(seen, a_.widened(backend, lora_.scale()).t());
  const Tensor low_gradient = low.new_empty(low.sizes());
  const Tensor b = b_.widened(backend, lora_.scale());
  for (const Map& map : maps_) {
    const Tensor own = map.of_outputs(gradient, 1);
    backend.gemm(own, map.of_b(b), map.of_ranks(low_gradient, 1), Write::kReplace);
    backend.gemm(own.t(), map.of_ranks(low, 1), map.of_b(b_.parameter().gradient), Write::kAdd);
  }
  backend.gemm(low_gradient.t(), seen, a_.parameter().gradient, Write::kAdd);
  if (dropout.rate == 0) return {};
  Tensor share = backend.matmul(low_gradient, a_.operand(backend));
  backend.activate({.dropout = dropout}, share, {}, share);
  return share;
}

}  // namespace nmt
