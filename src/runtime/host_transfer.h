#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "spec/number_format.h"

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

// A contiguous tensor in any number format.
struct StoredTensor {
  StoredTensor() = default;
  StoredTensor(Tensor codes, Tensor block_scales = {}) : values(std::move(codes)), scales(std::move(block_scales)) {}

  NumberFormat format() const;
  bool defined() const { return values.defined(); }

  Tensor values;
  Tensor scales;  // For the 8-bit formats: [rows, blocks of a row] in kInt8, and [blocks] for moments.
};

at::ScalarType type_of_codes(NumberFormat format);

// The following allocate no tensor memory, and hold a chunk at a time on the host. `first` is its place in the tensor.
using ChunkReader = std::function<void(int64_t first, std::span<const float> values)>;
using ChunkWriter = std::function<void(int64_t first, std::span<float> values)>;

void read_on_host(const StoredTensor& tensor, const ChunkReader& read);
void write_from_host(const StoredTensor& tensor, const ChunkWriter& write);
void read_bytes_on_host(const StoredTensor& tensor, const std::function<void(std::string_view)>& read);  // Scales last.

// One chunk. See encode_numbers() for the noise.
void download_chunk(const StoredTensor& tensor, int64_t first, std::span<float> values);
void upload_chunk(const StoredTensor& tensor, int64_t first, std::span<const float> values,
                  const uint32_t* noise = nullptr);

}  // namespace nmt
