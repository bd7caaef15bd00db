#pragma once

#include <map>

#include "text/tokenizer.h"

// Many published models learnt from text whose quotation marks, apostrophes and dashes had been made plain.
namespace nmt {

// Each typographic mark, with its plain form. That is empty for one that can't be seen.
const std::map<char32_t, std::string>& plain_marks();

// Without the marks that Unicode can take off its letters.
std::string without_accents(std::string_view text);

// Whether it reads `text` without an unknown token.
bool knows(const Tokenizer& tokenizer, std::string_view text);

// With the plain form of each mark that the tokenizer lacks. Text that is split by spaces stays as it is.
std::string with_plain_marks(const Tokenizer& tokenizer, std::string_view line);

}  // namespace nmt
