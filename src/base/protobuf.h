#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The wire format of Protocol Buffers, for the few fields that we read and write in other programs' files.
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

struct Field {
  uint64_t number = 0;
  uint64_t value = 0;      // Of a varint.
  std::string_view bytes;  // Of any other type.
  std::string_view whole;  // As it is written.
};

inline std::optional<uint64_t> take_varint(std::string_view& message) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !message.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(message.front());
    message.remove_prefix(1);
    value |= (byte & uint64_t{0x7f}) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Removes the first field from `message`. Nothing at its end, or where it is damaged.
inline std::optional<Field> take_field(std::string_view& message) {
  std::string_view rest = message;
  const auto tag = take_varint(rest);
  if (!tag) return std::nullopt;
  const auto type = static_cast<WireType>(*tag & 7U);
  std::optional<uint64_t> value;
  if (type == WireType::kVarint || type == WireType::kBytes) value = take_varint(rest);
  if (type == WireType::kFixed32 || type == WireType::kFixed64) value = type == WireType::kFixed32 ? 4 : 8;
  const uint64_t length = type == WireType::kVarint ? 0 : value.value_or(0);
  if (!value || length > rest.size()) return std::nullopt;
  const Field taken{*tag >> 3U, *value, rest.substr(0, length),
                    message.substr(0, message.size() - rest.size() + length)};
  message.remove_prefix(taken.whole.size());
  return taken;
}

// Removes a leading field of that number and of type kBytes from `message`, and returns its bytes.
inline std::optional<std::string_view> take_bytes(std::string_view& message, unsigned number) {
  if (!message.starts_with(varint(number << 3U | static_cast<unsigned>(WireType::kBytes)))) return std::nullopt;
  const auto taken = take_field(message);
  return taken ? std::optional(taken->bytes) : std::nullopt;
}

}  // namespace nmt::protobuf
