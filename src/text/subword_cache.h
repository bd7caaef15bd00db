#pragma once

#include <shared_mutex>
#include <unordered_map>

#include "text/tokenizer.h"

namespace nmt {

// Gives exactly what a Tokenizer gives, several times as fast, for text that is joined and split again in every epoch.
// Wherever a shortcut could differ, it asks the tokenizer. Safe to share between threads.
class SubwordCache {
 public:
  // The tokenizer must outlive it.
  explicit SubwordCache(const Tokenizer& tokenizer);

  TokenIds encode(std::string_view line) const;
  std::string decode(std::span<const TokenId> ids) const;

 private:
  struct WordHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  // False if the word has no tokens of its own.
  bool append_word(std::string_view word, TokenIds& ids, std::shared_lock<std::shared_mutex>& reading) const;

  const Tokenizer& tokenizer_;
  bool splits_word_by_word_ = false;
  std::vector<std::string> surfaces_;  // By id, with spaces for spacers. Empty for a token that isn't plain text.
  mutable std::shared_mutex mutex_;
  mutable std::unordered_map<std::string, TokenIds, WordHash, std::equal_to<>> words_;
};

}  // namespace nmt
