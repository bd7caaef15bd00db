#pragma once

#include <map>

#include "base/crc32c.h"
#include "base/protobuf.h"

// Writes TensorFlow's checkpoints, with checksums that hold.
namespace nmt::bundles {

using protobuf::field;
using protobuf::varint;
using protobuf::WireType;

inline std::string fixed32(uint32_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

inline std::string block_of(const std::map<std::string, std::string>& rows) {
  std::string block;
  std::string last;
  for (const auto& [key, value] : rows) {
    const size_t shared = std::ranges::mismatch(key, last).in1 - key.begin();
    block += varint(shared) + varint(key.size() - shared) + varint(value.size());
    block += key.substr(shared) + value;
    last = key;
  }
  return block + fixed32(0) + fixed32(1);
}

inline std::string index_of(const std::string& block) {
  std::string index;
  const auto add = [&](const std::string& bytes) {
    std::string handle = varint(index.size()) + varint(bytes.size());
    index += bytes + '\0' + fixed32(masked_crc32c(bytes + '\0'));
    return handle;
  };
  const std::string tensors = add(block);
  std::string footer = add(block_of({}));
  footer += add(block_of({{"~", tensors}}));
  footer.resize(40);
  return index + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
}

inline std::string header() { return field(1, WireType::kVarint, varint(1)); }

// Of float32. Its values are appended to `data`.
inline std::string entry(const std::vector<int64_t>& shape, const std::vector<float>& values, std::string& data) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  std::string sizes;
  for (const int64_t size : shape) sizes += field(2, WireType::kBytes, field(1, WireType::kVarint, varint(size)));
  const std::string place = field(4, WireType::kVarint, varint(data.size()));
  data += bytes;
  return field(1, WireType::kVarint, varint(1)) + field(2, WireType::kBytes, sizes) + place +
         field(5, WireType::kVarint, varint(bytes.size())) +
         field(6, WireType::kFixed32, fixed32(masked_crc32c(bytes)));
}

}  // namespace nmt::bundles
