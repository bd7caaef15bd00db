#pragma once

#include <string>
#include <vector>

namespace nmt::opennmt {

constexpr std::string_view kOpening = "｟";
constexpr std::string_view kClosing = "｠";
constexpr std::string_view kEscape = "％";
constexpr int kEscapeDigits = 4;  // Hexadecimal ones.

enum class Casing : uint8_t { kNone, kLower, kCapitalized, kUpper, kMixed };

// A token before its joiners, spacers and case markup are written.
struct Token {
  std::string text;
  bool joins_left = false;
  bool joins_right = false;
  bool has_spacer = false;    // SentencePiece gave it one.
  bool is_preserved = false;  // Then its joiners and its spacer are tokens of their own.
  bool continues_word = false;
  Casing casing = Casing::kNone;
};

using Tokens = std::vector<Token>;

inline bool is_placeholder(std::string_view text) {
  const size_t start = text.find(kOpening);
  return start != std::string_view::npos && text.find(kClosing, start + kOpening.size() + 1) != std::string_view::npos;
}

}  // namespace nmt::opennmt
