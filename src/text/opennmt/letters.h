#pragma once

#include <unicode/uchar.h>

#include <string_view>
#include <vector>

#include "base/utf8.h"

namespace nmt::opennmt {

enum class Kind : uint8_t { kLetter, kNumber, kMark, kSeparator, kOther };

// One code point of a text. An ill-formed byte counts as U+FFFD.
struct Letter {
  char32_t value;
  std::string_view bytes;
  uint32_t category;  // ICU's mask.

  Kind kind() const {
    if ((category & U_GC_L_MASK) != 0) return Kind::kLetter;
    if ((category & U_GC_N_MASK) != 0) return Kind::kNumber;
    if ((category & U_GC_M_MASK) != 0) return Kind::kMark;
    return (category & U_GC_Z_MASK) != 0 ? Kind::kSeparator : Kind::kOther;
  }
  bool is_lower() const { return category == U_GC_LL_MASK; }
  bool is_upper() const { return category == U_GC_LU_MASK; }
};

inline std::vector<Letter> letters_of(std::string_view text) {
  std::vector<Letter> letters;
  letters.reserve(text.size());
  for (size_t position = 0; position < text.size();) {
    const size_t start = position;
    const char32_t value = utf8::next(text, position).value_or(U'\uFFFD');
    letters.push_back({value, text.substr(start, position - start), U_GET_GC_MASK(static_cast<UChar32>(value))});
  }
  return letters;
}

}  // namespace nmt::opennmt
