#include "convert/imported_vocabulary.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace nmt {

ImportedVocabulary::ImportedVocabulary(const std::vector<std::string>& tokens, const ForeignSpecialTokens& special) {
  const auto row_of = [&](const std::string& token) {
    const auto found = std::ranges::find(tokens, token);
    return found == tokens.end() ? kNoRow : found - tokens.begin();
  };
  start_row = row_of(special.start);
  decoder_start_row = special.decoder_start ? row_of(*special.decoder_start) : kNoRow;
  const int64_t end_row = row_of(special.end);
  const int64_t unknown_row = row_of(special.unknown);
  const bool starts_as_we_do = start_row == decoder_start_row && start_row != end_row;
  rows = {row_of(vocabulary.tokens()[kPadId]), starts_as_we_do ? start_row : kNoRow, end_row};

  std::unordered_set<std::string> taken(vocabulary.tokens().begin(), vocabulary.tokens().end());
  std::vector<std::string> words;
  for (int64_t row = 0; row < std::ssize(tokens); ++row) {
    if (row == rows[kPadId] || row == rows[kBosId] || row == end_row || row == unknown_row) continue;
    std::string word = tokens[row];
    while (!taken.insert(word).second) word += fmt::format("_{}", row);
    words.push_back(std::move(word));
    rows.push_back(row);
  }
  rows.push_back(unknown_row);
  vocabulary = Vocabulary(words);
}

}  // namespace nmt
