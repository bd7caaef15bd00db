#pragma once

#include <optional>

#include "text/vocabulary.h"

namespace nmt {

// The special tokens of another program's model.
struct ForeignSpecialTokens {
  std::string unknown = "<unk>";
  std::string start = "<s>";  // The source's.
  std::string end = "</s>";
  std::optional<std::string> decoder_start = "<s>";  // Absent: zeros.
};

constexpr int64_t kNoRow = -1;

// The bias of a token that the imported model lacks: it takes no probability from the others.
constexpr float kImpossibleToken = -100;

// A foreign vocabulary in our order. Their special tokens take our names, and every token of theirs keeps a row.
struct ImportedVocabulary {
  ImportedVocabulary(const std::vector<std::string>& tokens, const ForeignSpecialTokens& special);

  Vocabulary vocabulary;
  std::vector<int64_t> rows;  // Theirs, for each of our tokens. <blank> and <s> may have none.
  int64_t start_row = kNoRow;
  int64_t decoder_start_row = kNoRow;
};

}  // namespace nmt
