#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace nmt {

// In English. A code that ICU doesn't know comes back as it is.
std::string language_name(const std::string& code);

// Such as "en" for train.en.gz; empty if no ending of the name is a language's code.
std::string language_of_file(Path file);

// In lower case, with hyphens, and cut where no code is that long.
std::string normal_language(std::string_view code);

// Whether it starts with the two or three letters of a language that ICU knows, as de, deu and de-ch do.
bool is_known_language(const std::string& code);

// The code of the language that `name` names: in itself, in a widespread language, or in one of `locales`. Empty if
// there is none.
std::string language_named(std::string_view name, const std::vector<std::string>& locales);

// The region or script that `word` is the code or the English name of, such as br for Brazil. Empty if there is none.
std::string subtag_named(std::string_view word);

// Whether two codes may mean the same, as ha and hau do, or zh-tw and zh-hant, but not pt-br and pt-pt.
bool may_be_same_language(const std::string& a, const std::string& b);

// Without their regions and scripts, unless only those tell them apart.
std::pair<std::string, std::string> shortest_codes(const std::string& source, const std::string& target);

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
