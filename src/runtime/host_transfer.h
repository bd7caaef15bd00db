#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>

// Between tensors on any device and plain host memory.
namespace nmt {

using Tensor = at::Tensor;

Tensor upload(std::span<const int32_t> values, c10::Device device);

// These two take contiguous float32 tensors, and allocate no tensor memory.
void read_on_host(const Tensor& tensor, const std::function<void(std::span<const float>)>& read);
void write_from_host(const Tensor& tensor, const std::function<void(std::span<float>)>& write);

}  // namespace nmt
