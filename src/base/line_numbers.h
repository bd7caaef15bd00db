#pragma once

#include <fmt/ranges.h>

#include <cstdint>
#include <set>

namespace nmt {

// The lines that a warning is about. Each counts once.
class LineNumbers {
 public:
  void add(int64_t number) { numbers_.insert(number); }
  int64_t count() const { return std::ssize(numbers_); }

  // Such as "line 3", or "lines 3, 7, 8, 20, 21 and 4 more".
  std::string list(int64_t most = 5) const {
    const int64_t shown = std::min(count(), most);
    return fmt::format("line{} {}{}", count() == 1 ? "" : "s",
                       fmt::join(numbers_.begin(), std::next(numbers_.begin(), shown), ", "),
                       shown < count() ? fmt::format(" and {} more", count() - shown) : "");
  }

 private:
  std::set<int64_t> numbers_;
};

}  // namespace nmt
