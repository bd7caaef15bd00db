#include "base/json.h"

#include <zlib.h>

namespace nmt {
namespace {

constexpr int kDeepestJson = 16;
constexpr const char* kChecksumField = "checksum";

uint32_t checksum_of(const Json& object) {
  const std::string text = object.dump();
  return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

// The parser's own callback could tell, but with one it takes quadratic time over a long list or object.
bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepestJson; ++at) {
    const char letter = text[at];
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string && letter == '\\') ++at;
    if (!is_in_string && (letter == '[' || letter == '{')) ++depth;
    if (!is_in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth > kDeepestJson;
}

}  // namespace

Json parse_json(std::string_view text) {
  if (is_too_deep(text)) return Json::value_t::discarded;
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::string dump_with_checksum(Json object) {
  object.erase(kChecksumField);
  const uint32_t checksum = checksum_of(object);
  object[kChecksumField] = checksum;
  return object.dump(1) + "\n";
}

bool fails_checksum(Json object) {
  if (!object.contains(kChecksumField)) return false;
  const Json expected = object[kChecksumField];
  object.erase(kChecksumField);
  return expected != checksum_of(object);
}

}  // namespace nmt
