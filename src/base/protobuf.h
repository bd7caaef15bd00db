#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The wire format of Protocol Buffers, for the few fields that we write into other programs' files.
namespace nmt::protobuf {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

inline std::string field(unsigned number, WireType type, std::string_view bytes) {
  return varint(number << 3U | static_cast<unsigned>(type))
      .append(type == WireType::kBytes ? varint(bytes.size()) : "")
      .append(bytes);
}

// Removes a leading field of that number and of type kBytes from `message`, and returns its bytes.
inline std::optional<std::string_view> take_bytes(std::string_view& message, unsigned number) {
  const std::string tag = varint(number << 3U | static_cast<unsigned>(WireType::kBytes));
  if (!message.starts_with(tag)) return std::nullopt;
  uint64_t length = 0;
  size_t at = tag.size();
  for (unsigned shift = 0, more = 1; more != 0; shift += 7, ++at) {
    if (at == message.size() || shift > 28) return std::nullopt;
    length |= (static_cast<uint8_t>(message[at]) & uint64_t{0x7f}) << shift;
    more = static_cast<uint8_t>(message[at]) & 0x80U;
  }
  if (length > message.size() - at) return std::nullopt;
  const std::string_view bytes = message.substr(at, length);
  message.remove_prefix(at + length);
  return bytes;
}

}  // namespace nmt::protobuf
