#include "io/packing.h"

#include <zlib.h>
#include <zstd.h>

#include "base/nearest_name.h"

namespace nmt {
namespace {

std::string as_gzip(std::string_view text) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string archive(deflateBound(&stream, text.size()), '\0');
  std::string input(text);  // zlib takes no constant bytes.
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = input.size();
  stream.next_out = reinterpret_cast<Bytef*>(archive.data());
  stream.avail_out = archive.size();
  deflate(&stream, Z_FINISH);  // With that much room, it can't fail.
  archive.resize(stream.total_out);
  deflateEnd(&stream);
  return archive;
}

std::string as_zstd(std::string_view text) {
  std::string archive(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(archive.data(), archive.size(), text.data(), text.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  archive.resize(size);
  return archive;
}

}  // namespace

std::string packed_for(const Path& file, std::string_view text) {
  const std::string ending = ascii_lowercase(file.extension());
  return ending == ".gz" ? as_gzip(text) : ending == ".zst" ? as_zstd(text) : std::string(text);
}

}  // namespace nmt
