#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace nmt {

// What a tokenizer of transformers does besides SentencePiece's work.
struct PublishedRules {
  // Each is cut out wherever it stands, and the text on either side is split as a line of its own.
  std::set<std::string, std::less<>> added_tokens;

  // Whether it is built on the `tokenizers` library. That sums a unigram model's scores for each word in float64,
  // which settles ties otherwise, and with BPE it keeps the space before an added token.
  bool uses_tokenizers = false;

  // These two are for a unigram model whose tokenizer.json doesn't split at spaces first.
  std::set<std::string, std::less<>> spaced_tokens;  // The added tokens before which a space is a piece of its own.
  bool joins_after_tokens = false;                   // Text that touches an added token's end gets no space mark.

  bool operator==(const PublishedRules&) const = default;
};

// Splits text into pieces by such rules.
class PublishedSplitter {
 public:
  PublishedSplitter(PublishedRules rules, const sentencepiece::SentencePieceProcessor& processor,
                    std::string_view model);

  const PublishedRules& rules() const { return rules_; }
  std::vector<std::string> split(std::string_view line) const;

 private:
  bool keeps_space(std::string_view before, bool follows_token, const std::string& token) const;
  void split_text(std::string_view text, bool follows_token, std::vector<std::string>& pieces) const;
  void split_word(std::string_view word, std::vector<std::string>& pieces) const;

  PublishedRules rules_;
  const sentencepiece::SentencePieceProcessor& processor_;
  std::array<std::set<size_t, std::greater<>>, 256> added_lengths_;  // By their first byte.
  bool is_bpe_ = false;
  bool splits_each_word_ = false;
  size_t longest_piece_ = 0;
  double unknown_score_ = 0;
};

}  // namespace nmt
