#pragma once

#include <string>

#include "base/files.h"

namespace nmt {

// In English. A code that ICU doesn't know comes back as it is.
std::string language_name(const std::string& code);

// Such as "en" for train.en.gz; empty if no ending of the name is a language's code.
std::string language_of_file(Path file);

// The code of the language that `word` is the code or the name of: in English, in itself, or in the language `locale`.
// Empty if there is none.
std::string language_named(std::string_view word, const std::string& locale = "en");

// Such as Hant for zh-tw. Empty for a code with no region or script, which leaves that open.
std::string script_of(const std::string& code);

// The usual code of the language alone: de for deu_Latn, and ar for arb.
std::string canonical_language(const std::string& code);

// As NLLB writes a language, such as deu_Latn for de. Empty if its script is unknown.
std::string code_with_script(const std::string& code);

// de for de-AT.
inline std::string without_region(const std::string& code) { return code.substr(0, code.find_first_of("-_")); }

// Chinese, Japanese, Thai, Khmer and the like.
bool is_written_without_spaces(char32_t letter);

}  // namespace nmt
