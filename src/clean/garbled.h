#pragma once

#include <string_view>

namespace nmt {

// Whether it has replacement or control characters, or is UTF-8 that was read in a code page of Windows, as in
// "MÃ¤dchen".
bool is_garbled(std::u32string_view text);

// Whether it is mostly question marks, or has a run of letters and digits that no word is as long as.
bool is_noise(std::u32string_view text);

}  // namespace nmt
