#include "runtime/host_transfer.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <vector>

#include "runtime/cuda.h"

namespace nmt {
namespace {

// Some elements of a tensor, and a buffer of the host's for them.
class Staged {
 public:
  Staged(const Tensor& tensor, int64_t first, int64_t count) {
    if (count == 0) return;
    part_ = tensor.view(-1).narrow(0, first, count);
    if (!tensor.is_cpu()) bytes_.resize(part_.nbytes());
  }

  void* data() { return !bytes_.empty() ? bytes_.data() : part_.defined() ? part_.data_ptr() : nullptr; }
  Staged& download() {
    if (!bytes_.empty()) host().copy_(part_);
    return *this;
  }
  void upload() {
    if (!bytes_.empty()) part_.copy_(host());
  }

 private:
  Tensor host() { return at::from_blob(bytes_.data(), part_.sizes(), part_.scalar_type()); }

  Tensor part_;
  std::vector<char> bytes_;  // Empty for a tensor of the CPU's, which is used in place.
};

struct StagedChunk {
  StagedChunk(const StoredTensor& tensor, int64_t first, int64_t count)
      : numbers{tensor.format(), count, tensor.values.size(-1)},
        codes(tensor.values, first, count),
        scales(tensor.scales, count_scales(numbers.format, first, numbers.width),
               count_scales(numbers.format, count, numbers.width)) {
    numbers.codes = codes.data();
    numbers.scales = static_cast<float*>(scales.data());
  }

  EncodedNumbers numbers;
  Staged codes;
  Staged scales;
};

void for_each_chunk(const StoredTensor& tensor, const ChunkWriter& body) {
  const int64_t size = tensor.values.numel();
  const int64_t chunk = numbers_in_a_chunk(tensor.values.dim() > 1 ? tensor.values.size(-1) : 1);
  std::vector<float> values(std::min(size, chunk));
  for (int64_t first = 0; first < size; first += chunk)
    body(first, std::span(values).first(std::min(chunk, size - first)));
}

}  // namespace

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

NumberFormat StoredTensor::format() const {
  if (!scales.defined()) return values.scalar_type() == at::kFloat ? NumberFormat::kFloat32 : NumberFormat::kBfloat16;
  if (scales.dim() == 2) return NumberFormat::kInt8;
  return values.scalar_type() == at::kChar ? NumberFormat::kSignedMoment : NumberFormat::kUnsignedMoment;
}

at::ScalarType type_of_codes(NumberFormat format) {
  constexpr std::array kTypes = {at::kFloat, at::kBFloat16, at::kChar, at::kChar, at::kByte};
  return kTypes.at(static_cast<size_t>(format));
}

void download_chunk(const StoredTensor& tensor, int64_t first, std::span<float> values) {
  StagedChunk chunk(tensor, first, std::ssize(values));
  chunk.codes.download();
  chunk.scales.download();
  decode_numbers(chunk.numbers, values.data());
}

void upload_chunk(const StoredTensor& tensor, int64_t first, std::span<const float> values, const uint32_t* noise) {
  StagedChunk chunk(tensor, first, std::ssize(values));
  encode_numbers(values.data(), chunk.numbers, noise);
  chunk.codes.upload();
  chunk.scales.upload();
}

void read_on_host(const StoredTensor& tensor, const ChunkReader& read) {
  for_each_chunk(tensor, [&](int64_t first, std::span<float> values) {
    download_chunk(tensor, first, values);
    read(first, values);
  });
}

void write_from_host(const StoredTensor& tensor, const ChunkWriter& write) {
  for_each_chunk(tensor, [&](int64_t first, std::span<float> values) {
    write(first, values);
    upload_chunk(tensor, first, values);
  });
}

void read_bytes_on_host(const StoredTensor& tensor, const std::function<void(std::string_view)>& read) {
  const int64_t chunk = numbers_in_a_chunk(1);
  for (const Tensor& each : {tensor.values, tensor.scales}) {
    for (int64_t first = 0; each.defined() && first < each.numel(); first += chunk) {
      const int64_t count = std::min(chunk, each.numel() - first);
      Staged staged(each, first, count);
      read({static_cast<const char*>(staged.download().data()), static_cast<size_t>(count * each.element_size())});
    }
  }
}

}  // namespace nmt
