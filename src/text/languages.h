#pragma once

#include <string>

#include "base/files.h"

namespace nmt {

// In English. A code that ICU doesn't know comes back as it is.
std::string language_name(const std::string& code);

// Such as "en" for train.en.gz; empty if no ending of the name is a language's code.
std::string language_of_file(Path file);

// Chinese, Japanese, Thai, Khmer and the like.
bool is_written_without_spaces(char32_t letter);

}  // namespace nmt
