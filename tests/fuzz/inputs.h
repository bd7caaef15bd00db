#pragma once

#include <fstream>
#include <functional>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

// What the targets share.
namespace nmt::fuzz {

constexpr const char* kDivider = "\n====\n";

inline Path put(const Path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline void may_refuse(const std::function<void()>& parse) {
  try {
    parse();
  } catch (const UserError& error) {
    log::escape_controls(error.what());
  }
}

// One input stands for several files.
inline std::vector<std::string> divide(const std::string& bytes, size_t count) {
  std::vector<std::string> pieces;
  size_t start = 0;
  for (size_t end = 0; pieces.size() + 1 < count && (end = bytes.find(kDivider, start)) != std::string::npos;
       start = end + std::string_view(kDivider).size()) {
    pieces.push_back(bytes.substr(start, end - start));
  }
  pieces.resize(count, bytes.substr(start));
  return pieces;
}

}  // namespace nmt::fuzz
