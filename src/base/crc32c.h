#pragma once

#include <boost/crc.hpp>

#include <bit>
#include <cstdint>
#include <string_view>

namespace nmt {

// The checksum of TensorFlow's files: CRC-32C, turned and offset so that it can stand inside what another one covers.
inline uint32_t masked_crc32c(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8U;
}

}  // namespace nmt
