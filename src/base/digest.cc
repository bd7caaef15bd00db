#include "base/digest.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <vector>

namespace nmt {
namespace {

std::string digest_of(const Path& path, const EVP_MD* kind, std::string_view heading) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!context || EVP_DigestInit_ex(context.get(), kind, nullptr) == 0) throw std::bad_alloc();
  EVP_DigestUpdate(context.get(), heading.data(), heading.size());
  File file(path, File::Mode::kRead);
  std::vector<char> block(size_t{1} << 20U);
  while (const size_t count = file.read_some(block)) EVP_DigestUpdate(context.get(), block.data(), count);
  std::array<uint8_t, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context.get(), digest.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(size), ""));
}

std::string transcode(std::string_view input, int (*code)(uint8_t*, const uint8_t*, int)) {
  std::string output(2 * input.size() + 8, 0);
  output.resize(std::max(0, code(reinterpret_cast<uint8_t*>(output.data()),
                                 reinterpret_cast<const uint8_t*>(input.data()), static_cast<int>(input.size()))));
  return output;
}

}  // namespace

std::string sha256_of(const Path& file) { return digest_of(file, EVP_sha256(), ""); }

std::string git_blob_id_of(const Path& file) {
  return digest_of(file, EVP_sha1(), fmt::format("blob {}{}", file_size(file), '\0'));
}

std::string to_base64(std::string_view bytes) { return transcode(bytes, EVP_EncodeBlock); }

std::string from_base64(std::string_view text) {
  std::string bytes = transcode(text, EVP_DecodeBlock);
  const size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  bytes.resize(bytes.size() - std::min(padding, bytes.size()));
  return bytes;
}

}  // namespace nmt
