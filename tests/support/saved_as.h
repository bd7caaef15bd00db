#pragma once

#include <zlib.h>
#include <zstd.h>

#include <string>

#include "base/utf8.h"

// Text as other programs save it.
namespace nmt {

inline std::string as_gzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string archive(deflateBound(&stream, text.size()) + 32, 0);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(archive.data());
  stream.avail_out = archive.size();
  deflate(&stream, Z_FINISH);
  archive.resize(stream.total_out);
  deflateEnd(&stream);
  return archive;
}

inline std::string as_zstd(const std::string& text) {
  std::string archive(ZSTD_compressBound(text.size()), 0);
  archive.resize(ZSTD_compress(archive.data(), archive.size(), text.data(), text.size(), 1));
  return archive;
}

inline std::string as_utf16(const std::string& text, bool big_endian = false) {
  std::string bytes;
  const auto put = [&](char32_t unit) {
    for (const unsigned shift : {big_endian ? 8U : 0U, big_endian ? 0U : 8U}) bytes += static_cast<char>(unit >> shift);
  };
  for (const char32_t letter : U'\ufeff' + utf8::decode(text)) {
    if (letter > 0xffff) put(0xd800 + (letter - 0x10000) / 1024);
    put(letter > 0xffff ? 0xdc00 + letter % 1024 : letter);
  }
  return bytes;
}

}  // namespace nmt
