#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <vector>

// Between tensors on any device and plain host memory.
namespace nmt {

using Tensor = at::Tensor;

// Never makes the host wait for a GPU. The copy goes through pinned memory, on a stream of its own, so it
// overlaps the work that is queued.
Tensor upload(std::span<const int32_t> values, c10::Device device);

// Waits for the GPU.
template <typename T>
std::vector<T> download(const Tensor& tensor) {
  const Tensor host = tensor.to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {host.data_ptr<T>(), host.data_ptr<T>() + host.numel()};
}

// Takes a float64 vector as it will be when the work queued so far is done. Calling the result waits for just that
// work.
std::function<std::vector<double>()> read_later(const Tensor& values);

// These two take contiguous float32 tensors, and allocate no tensor memory.
void read_on_host(const Tensor& tensor, const std::function<void(std::span<const float>)>& read);
void write_from_host(const Tensor& tensor, const std::function<void(std::span<float>)>& write);

}  // namespace nmt
