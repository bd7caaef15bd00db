#pragma once

#include <cstdlib>
#include <string>

namespace nmt {

// An empty variable counts as unset.
inline std::string environment_variable(const char* name, const std::string& usual = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : usual;
}

}  // namespace nmt
