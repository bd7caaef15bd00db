#pragma once

#include <string_view>
#include <vector>

namespace nmt {

// The syntax of ICU's plural and select messages in a line, in order. What lies between those stretches is text:
// "{n, plural, one {pear} other {pears}}" gives "{n, plural, one {", "} other {" and "}}". A message that isn't closed
// gives nothing. The time is linear in the line.
std::vector<std::string_view> message_syntax_in(std::string_view line);

}  // namespace nmt
