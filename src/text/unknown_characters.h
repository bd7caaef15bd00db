#pragma once

#include "text/tokenizer.h"

namespace nmt {

// Carries the characters that a model can't read from one sentence into its translation. convert/translate.py does the
// same.
//
// A letter with an unknown accent is read without it, and so is a raised or joined form that the tokenizer would make
// plain, as in 10³. Where the translation copies such a word, it gets its spelling back. Anything else reaches the
// model as the unknown token, and takes the place of one that the model writes.
class UnknownCharacters {
 public:
  UnknownCharacters() = default;
  UnknownCharacters(const Tokenizer& source, std::string_view sentence);

  const std::string& readable() const { return readable_; }  // What the model is given.

  struct Restored {
    std::string text;
    bool is_in_doubt = false;  // A character is lost, or stands at a guessed place.
    bool has_gap = false;      // The model wrote an unknown token that no character of the source fits.
  };
  Restored restore(const Tokenizer& target, std::vector<std::string> tokens) const;

 private:
  // A word that the model reads in another spelling.
  struct Respelt {
    std::string original;
    std::string read;
    size_t earlier = 0;  // How often that stands before it in the sentence.
  };

  // What an unknown token stands for.
  struct Run {
    std::string text;
    std::string before;  // The rest of its word.
    std::string after;
    bool is_first = false;  // In the sentence.
    bool is_last = false;
  };

  void find_runs(const Tokenizer& source);
  static bool fill_unknown_tokens(std::vector<std::string>& tokens, const std::string& unknown,
                                  std::vector<Run>& waiting);

  std::string readable_;
  std::vector<Respelt> respelt_;
  std::vector<Run> runs_;
};

}  // namespace nmt
