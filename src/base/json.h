#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "base/files.h"

// The JSON files that nmt-train writes for itself, and must not trust when they come back.
namespace nmt {

using Json = nlohmann::json;

// Bad syntax and deep nesting give a discarded value, on which any look-up throws a Json::exception.
Json parse_json(std::string_view text);

// What is not UTF-8 becomes U+FFFD, where dump() would throw.
std::string dump_json(const auto& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// The object as text, with a field `checksum`: the CRC-32 of the compact, sorted form of the rest.
std::string dump_with_checksum(Json object);

bool fails_checksum(Json object);

}  // namespace nmt
