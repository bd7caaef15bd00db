#include "io/one_line.h"

#include <algorithm>

#include "base/utf8.h"

namespace nmt {

std::string on_one_line(std::string_view text) {
  std::string line;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n\t", start), text.size());
    const std::string_view part = utf8::trim(text.substr(start, end - start));
    if (!part.empty()) line.append(line.empty() ? "" : " ").append(part);
    start = end + 1;
  }
  return line;
}

}  // namespace nmt
