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

}  // namespace

Json parse_json(std::string_view text) {
  struct TooDeep {};
  try {
    const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepestJson) throw TooDeep();
      return true;
    };
    return Json::parse(text, limit_depth, /*allow_exceptions=*/false);
  } catch (const TooDeep&) {
    return Json::value_t::discarded;
  }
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
