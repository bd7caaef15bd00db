#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

namespace nmt {

// SentencePiece reads a list as one line of comma-separated values.
inline std::string to_csv(const std::vector<std::string>& values) {
  std::vector<std::string> fields;
  for (const std::string& value : values) {
    std::string& field = fields.emplace_back("\"");
    for (const char letter : value) field.append(letter == '"' ? 2 : 1, letter);
    field += '"';
  }
  return fmt::format("{}", fmt::join(fields, ","));
}

}  // namespace nmt
