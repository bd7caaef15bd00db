#pragma once

#include <string>
#include <string_view>

namespace nmt {

// Line breaks and tabs, with the spaces around them, become one space.
std::string on_one_line(std::string_view text);

}  // namespace nmt
