#pragma once

#include <string>

// The user's own MeCab, with the IPA dictionary. It is loaded at its first use, and refused if it is missing.
namespace nmt {

std::string split_with_mecab(const std::string& line);  // Puts spaces between the words.
std::string mecab_version();

}  // namespace nmt
