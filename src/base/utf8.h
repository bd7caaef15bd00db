#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nmt::utf8 {

// Decodes the code point at `position` and moves past it. Ill-formed bytes are passed too, and give nothing.
std::optional<char32_t> next(std::string_view text, size_t& position);

bool is_valid(std::string_view text);

// Ill-formed bytes become U+FFFD.
std::u32string decode(std::string_view text);

// In Unicode's form NFKC, so that two ways to write a letter are one. `text` must be valid.
std::string normalized(std::string_view text);

std::string encode(std::u32string_view text);

// The first place from `position` on where a code point starts, or the end.
size_t boundary_from(std::string_view text, size_t position);

// By the rules of that language, if one is given. Title case leaves the rest of each word as it is.
std::string to_upper(std::string_view text, const std::string& language = "");
std::string to_lower(std::string_view text, const std::string& language = "");
std::string to_title(std::string_view text);

// Cut after about that many bytes, with an ellipsis.
std::string abridged(const std::string& text, size_t bytes);

bool is_alphabetic(char32_t code_point);

// Ill-formed bytes count as letters, so that such text is refused for its encoding, and not passed over.
bool has_letters(std::string_view text);

// White space as Python's str.split() sees it, which sacreBLEU's scores depend on.
bool is_space(char32_t code_point);

bool is_blank(std::string_view text);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Without ASCII white space, other than line feeds, at either end.
std::string_view trim(std::string_view text);

std::vector<std::u32string_view> split_on_space(std::u32string_view text);

}  // namespace nmt::utf8
