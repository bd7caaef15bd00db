#pragma once

#include <map>

#include "text/tokenizer.h"

// The characters of a corpus that a trained model can't read or write, and what their new tokens start from.
namespace nmt {

// How often a text has each, outside the tokens that are written ｟like_this｠.
class CharacterCounts {
 public:
  void add(std::string_view line);
  int64_t of(std::string_view character) const;
  std::vector<std::string> commonest_first() const;

 private:
  std::unordered_map<char32_t, int64_t> counts_;
};

// Such as ³, … and a no-break space, by NFKC. Control characters and other spellings of the same letter don't count.
bool is_normalized_away(const Tokenizer& tokenizer, const std::string& character);

// Those of `targets` that the model can't write, the commonest first.
std::vector<std::string> unwritable_characters(const Tokenizer& tokenizer, const CharacterCounts& targets);

// A new token's weights are the mean of all tokens', and then these shares of the way to other rows.
struct TokenStart {
  std::vector<std::string> parts;  // Older tokens.
  float of_parts = 1;              // To their mean.
  float of_unknown = 0;            // To the unknown token's.
  float of_noise = 0;              // To a random row's, which tells it from its parts. Without parts, all the way.
};

// `tokenizer` lacks the character. `share_of_unknown` is its part of the unknown characters in the targets.
TokenStart start_of_character(const std::string& character, const Tokenizer& tokenizer, const CharacterCounts& targets,
                              double share_of_unknown);

}  // namespace nmt
