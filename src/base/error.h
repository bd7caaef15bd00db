#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace nmt {

// The input or configuration is wrong: exit status 2. The message names the file or key, and the remedy.
class UserError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The run cannot go on, for a reason that the message explains: exit status 1.
class RunError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace nmt
