#pragma once

#include <cstdint>
#include <string_view>

namespace nmt {

// A hash of a line's letters and digits, without their case and their Unicode form, and without its placeholders of any
// kind. Two lines of one wording are the same sentence to a model. It is 0 for a line without any.
uint64_t wording_of(std::string_view line);

}  // namespace nmt
