#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/files.h"
#include "spec/special_tokens.h"

namespace nmt {

// Of a vocabulary file or a SentencePiece model.
constexpr int64_t kMaxVocabularyBytes = int64_t{128} << 20U;

// Tokens in OpenNMT-tf's order: <blank>, <s>, </s>, the words, and <unk> last.
class Vocabulary {
 public:
  // Repeated words and the four special tokens are skipped.
  explicit Vocabulary(const std::vector<std::string>& words = {});

  // An OpenNMT-tf vocabulary: one token a line.
  static Vocabulary from_file(const Path& path);

  // Text that merely looks like a special token is unknown.
  TokenId id(const std::string& word) const;
  bool has(const std::string& word) const { return word_ids_.contains(word); }
  TokenId unknown_id() const { return static_cast<TokenId>(tokens_.size()) - 1; }
  const std::vector<std::string>& tokens() const { return tokens_; }
  int64_t size() const { return std::ssize(tokens_); }

  bool operator==(const Vocabulary& other) const { return tokens_ == other.tokens_; }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, TokenId> word_ids_;
};

}  // namespace nmt
