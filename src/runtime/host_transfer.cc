#include "runtime/host_transfer.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <vector>

#include "runtime/cuda.h"

namespace nmt {

Tensor upload(std::span<const int32_t> values, c10::Device device) {
  if (device.is_meta()) return at::empty({std::ssize(values)}, at::device(device).dtype(at::kInt));
  if (!device.is_cpu()) return cuda::upload(values);
  Tensor host = at::empty({std::ssize(values)}, at::kInt);
  std::ranges::copy(values, host.data_ptr<int32_t>());
  return host;
}

std::function<std::vector<double>()> read_later(const Tensor& values) {
  if (!values.is_cpu()) return cuda::read_later(values);
  return [now = std::vector(values.data_ptr<double>(), values.data_ptr<double>() + values.numel())] { return now; };
}

void read_on_host(const Tensor& tensor, const std::function<void(std::span<const float>)>& read) {
  if (tensor.is_cpu()) return read({tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())});
  std::vector<float> staging(tensor.numel());
  at::from_blob(staging.data(), tensor.sizes(), at::kFloat).copy_(tensor);
  read(staging);
}

void write_from_host(const Tensor& tensor, const std::function<void(std::span<float>)>& write) {
  if (tensor.is_cpu()) return write({tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())});
  std::vector<float> staging(tensor.numel());
  write(staging);
  tensor.copy_(at::from_blob(staging.data(), tensor.sizes(), at::kFloat));
}

}  // namespace nmt
