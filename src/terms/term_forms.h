#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What counts as the same term: any letter case and Unicode form, and a language's ordinary endings.
namespace nmt {

// Text as it is compared: in NFKC, without case, and with one space for each run of spaces and hyphens.
struct FoldedText {
  explicit FoldedText(std::string_view text);

  std::u32string letters;
  std::vector<uint32_t> offsets;  // Where each came from, in bytes, and then the end.
  std::vector<bool> is_capital;
};

// A letter, digit or accent of a script that has spaces. A term can't start or end between two of these.
bool is_word_letter(char32_t letter);

inline char32_t without_umlaut(char32_t letter) {
  return letter == U'ä' ? U'a' : letter == U'ö' ? U'o' : letter == U'ü' ? U'u' : letter;
}

class Inflection {
 public:
  // `language` is a code, or empty.
  explicit Inflection(const std::string& language);

  bool has_compounds() const { return has_compounds_; }

  // Both are folded.
  bool is_form(std::u32string_view entry, std::u32string_view word) const;

  // Where `term` ends in `text`, if a form of it starts at `start`. With `may_compound`, it may be the first part of a
  // longer word, in a language that joins words so.
  std::optional<size_t> end_of(std::u32string_view term, std::u32string_view text, size_t start,
                               bool may_compound = false) const;

  // Of a word, so many letters at its start are in all of its forms, but for an umlaut.
  static size_t fixed_letters(size_t length) { return length > kMostDropped + 1 ? length - kMostDropped : 1; }

 private:
  static constexpr size_t kMostDropped = 3;

  struct Rule {
    std::vector<std::u32string> dropped;
    std::vector<std::u32string> added;
  };

  bool follows_rule(std::u32string_view entry, std::u32string_view word) const;
  bool has_short_ending(std::u32string_view entry, std::u32string_view word) const;

  std::vector<Rule> rules_;
  bool is_unknown_;
  bool has_umlauts_;
  bool has_compounds_;
  size_t longest_ending_;
};

}  // namespace nmt
