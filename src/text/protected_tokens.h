#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "text/masker.h"
#include "text/tokenizer.h"

// Tokens that are never split: those that the configuration lists, and placeholders, which are written ｟like_this｠.
namespace nmt {

// The words written ｟like_this｠. Brackets around several words are ordinary punctuation.
std::vector<std::string_view> bracketed_tokens_in(std::string_view line);

// Empty if it is too long to be a tag.
std::string first_word(std::string_view line);

// Such as >>deu<<, __de__, <2de> or deu_Latn: the forms in which published models name a language.
bool is_language_tag(std::string_view word);

// A language tag, or any other word between brackets or signs, such as <bt>. Not a TMX file's code, such as ｟1｠.
bool is_shaped_like_tag(std::string_view word);

// The words of the training text's prefixes on one side. A prefix of several plain words is text, and gives none.
std::vector<std::string> prefix_words(const TextConfig& data, std::string Prefixes::* side);

// The listed ones, then those of the prefixes, then the placeholders in the training text. The OpenNMT Tokenizer
// keeps those whole by itself, so for that the text is not read.
std::vector<std::string> find_protected_tokens(const TextConfig& data, bool reads_text = true);

// A SentencePiece model in which the tokens are user-defined symbols. New pieces go last, so old ones keep their ids.
std::string protect_in_model(std::string_view model, std::span<const std::string> tokens);
Vocabulary with_tokens(const Vocabulary& vocabulary, std::span<const std::string> tokens);
Tokenizer protect(const Tokenizer& tokenizer, std::span<const std::string> tokens);

// Compares the tags of sources and translations. Tags are placeholders, the listed tokens, and what `masker` finds.
class TagScorer {
 public:
  explicit TagScorer(std::span<const std::string> listed, Masker masker = {});

  // Of the sources that have tags, the percentage whose translation has the same, as often, in any order.
  std::optional<double> score(std::span<const std::string> sources, std::span<const std::string> translations) const;

 private:
  std::map<std::string_view, int> count(std::string_view line) const;

  Masker masker_;
  std::set<std::string, std::less<>> listed_;
  std::array<std::set<size_t>, 256> lengths_;  // Of the listed ones, by their first byte.
};

}  // namespace nmt
