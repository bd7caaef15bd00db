#include "formats/ctranslate2_file.h"

#include <stdexcept>

#include "base/error.h"

namespace nmt::ct2 {
namespace {

template <typename T>
std::string number(size_t value) {
  const auto narrow = static_cast<T>(value);
  return {reinterpret_cast<const char*>(&narrow), sizeof narrow};
}

std::string text(std::string_view value) { return number<uint16_t>(value.size() + 1).append(value) + '\0'; }

}  // namespace

Writer::Writer(const Path& path, size_t arrays) : file_(path, File::Mode::kWrite), arrays_left_(arrays) {
  file_.write(number<uint32_t>(kBinaryVersion) + text(kSpec) + number<uint32_t>(kSpecRevision) +
              number<uint32_t>(arrays));
}

void Writer::add_bytes(std::string_view name, const std::vector<int64_t>& shape, Type type, std::string_view bytes) {
  if (bytes.size() > UINT32_MAX)
    throw UserError("'{}' takes over 4 GiB, which CTranslate2 can't store. Export as ctranslate2_int8.", name);
  std::string header = text(name) + number<uint8_t>(shape.size());
  for (const int64_t extent : shape) header += number<uint32_t>(extent);
  file_.write(header + number<uint8_t>(static_cast<size_t>(type)) + number<uint32_t>(bytes.size()));
  file_.write(bytes);
  --arrays_left_;
}

void Writer::finish(const std::map<std::string, std::string>& aliases) {
  if (arrays_left_ != 0) throw std::logic_error("the arrays written differ from those announced");
  file_.write(number<uint32_t>(aliases.size()));
  for (const auto& [alias, array] : aliases) file_.write(text(alias) + text(array));
  file_.sync();
}

}  // namespace nmt::ct2
