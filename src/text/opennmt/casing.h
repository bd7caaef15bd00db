#pragma once

#include <optional>

#include "text/opennmt/letters.h"
#include "text/opennmt/token.h"

// Case markup: a text in small letters, with tokens that say where its capitals were.
namespace nmt::opennmt {

// The casing of a word that had `place` characters, once this one follows.
Casing with_letter(Casing before, const Letter& letter, size_t place);

Casing casing_of(std::string_view word);

// Sets its casing too. `language` may be empty.
void make_lower_case(Token& token, const std::string& language);
std::string restore_case(std::string_view text, Casing casing, const std::string& language);

// What is written before and after one token. Either may be empty.
struct CaseMarkup {
  std::string_view before;
  std::string_view after;
};

// With soft regions, one in capitals may go on over tokens that have no case.
std::vector<CaseMarkup> case_markup_of(const Tokens& tokens, bool has_soft_regions);

// Follows the markup in a line of tokens.
class CaseReader {
 public:
  bool take_markup(std::string_view token);  // False if it is none.
  Casing take_casing();                      // Of the next token.

 private:
  std::optional<Casing> modifier_;
  Casing region_ = Casing::kNone;
};

}  // namespace nmt::opennmt
