#pragma once

#include <optional>

#include "text/tokenizer.h"

namespace nmt {

// In a script that has spaces between its words.
bool is_of_a_word(char32_t letter);

// What a model is given in place of a letter that it lacks or would change, such as n for ñ, L for Ł and 3 for ³. None
// if it reads that letter as it is, or if there is nothing like it.
std::optional<std::string> stand_in_for(char32_t letter, const Tokenizer& tokenizer);

// Carries the characters that a model can't read from one sentence into its translation. convert/script/ does the
// same.
//
// A word is given to the model with stand-ins for its letters, or else as a number, since every model copies numbers.
// Where the translation has that, it gets the word back. Symbols at the ends of the sentence bypass the model.
class UnknownCharacters {
 public:
  UnknownCharacters() = default;
  // Without `carries`, only marks are made plain, and the rest is left to the unknown token.
  UnknownCharacters(const Tokenizer& source, std::string_view sentence, bool carries = true);

  const std::string& readable() const { return readable_; }  // What the model is given.

  struct Restored {
    std::string text;
    bool is_in_doubt = false;  // A character is lost, or stands at a guessed place.
  };
  Restored restore(std::string translation) const;

 private:
  struct Word {
    std::string original;
    std::string copied;  // What the model writes if it copies it.
    size_t earlier = 0;  // How often that stands before it in the sentence.
    bool is_number = false;
  };

  void add_word(std::u32string_view letters, const Tokenizer& source);
  void add_unreadable(const std::string& text, std::string_view sentence, const Tokenizer& source);

  std::string readable_;
  std::vector<Word> words_;
  std::string start_;  // With the next: what bypasses the model, and its spaces.
  std::string end_;
};

}  // namespace nmt
