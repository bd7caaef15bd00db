#include "text/vocabulary.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/line_reader.h"

namespace nmt {
namespace {

void check_format(const Path& path, const std::vector<std::string>& lines) {
  for (size_t i = 0; i < lines.size(); ++i) {
    // The OpenNMT Tokenizer's `with_separators` makes tokens of spaces.
    if (lines[i].find_first_of(" \t") != std::string::npos && !utf8::is_blank(lines[i])) {
      throw UserError(
          "'{}', line {}: '{}' is not a single token. A vocabulary holds one token a line, with no counts or scores. "
          "For SentencePiece, give the .model file as data.subwords.model instead.",
          path.string(), i + 1, lines[i].substr(0, 80));
    }
  }
  if (lines.size() <= kLeadingTokens.size() ||
      !std::equal(kLeadingTokens.begin(), kLeadingTokens.end(), lines.begin())) {
    throw UserError(
        "'{}' is not an OpenNMT-tf vocabulary. It must start with the lines <blank>, <s> and </s>, followed by one "
        "token a line.",
        path.string());
  }
}

}  // namespace

Vocabulary::Vocabulary(const std::vector<std::string>& words) : tokens_(kLeadingTokens.begin(), kLeadingTokens.end()) {
  for (const std::string& word : words) {
    const bool is_special = word == kUnknownToken || std::ranges::count(kLeadingTokens, word) > 0;
    if (!is_special && word_ids_.emplace(word, static_cast<TokenId>(tokens_.size())).second) tokens_.push_back(word);
  }
  tokens_.emplace_back(kUnknownToken);
}

Vocabulary Vocabulary::from_file(const Path& path) {
  std::vector<std::string> lines = read_text_lines(path, kMaxVocabularyBytes, LineReader::Content::kOther);
  while (!lines.empty() && utf8::trim(lines.back()).empty()) lines.pop_back();
  if (std::ssize(lines) >= kMaxVocabularySize) {
    throw UserError("'{}' has {} tokens, and the limit is {}. Keep the most frequent ones, or use data.subwords.",
                    path.string(), format_count(std::ssize(lines) + 1), format_count(kMaxVocabularySize));
  }
  check_format(path, lines);
  std::erase(lines, "");
  std::erase(lines, kUnknownToken);
  Vocabulary vocabulary(lines);
  if (const int64_t repeats = std::ssize(lines) + 1 - vocabulary.size(); repeats > 0) {
    log::warning("'{}': skipped {}.", path.string(), count_of(repeats, "repeated token"));
  }
  return vocabulary;
}

TokenId Vocabulary::id(const std::string& word) const {
  const auto found = word_ids_.find(word);
  return found == word_ids_.end() ? unknown_id() : found->second;
}

}  // namespace nmt
