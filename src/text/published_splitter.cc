#include "text/published_splitter.h"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <cmath>

#include "base/utf8.h"
#include "text/subword_model.h"
#include "text/tokenizer.h"

namespace nmt {

PublishedSplitter::PublishedSplitter(PublishedRules rules, const sentencepiece::SentencePieceProcessor& processor,
                                     std::string_view model)
    : rules_(std::move(rules)), processor_(processor) {
  for (const std::string& token : rules_.added_tokens) {
    if (!token.empty()) added_lengths_[static_cast<uint8_t>(token.front())].insert(token.size());
  }
  if (!rules_.uses_tokenizers) return;
  constexpr double kUnknownPenalty = 10;
  const SubwordModel content = SubwordModel::parse(model);
  is_bpe_ = content.is_bpe();
  splits_each_word_ = content.is_unigram() && !content.has_byte_fallback();
  unknown_score_ = content.lowest_score() - kUnknownPenalty;
  for (const auto& piece : content.pieces) longest_piece_ = std::max(longest_piece_, piece.text.size());
}

std::vector<std::string> PublishedSplitter::split(std::string_view line) const {
  std::vector<std::string> pieces;
  size_t start = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    for (const size_t length : added_lengths_[static_cast<uint8_t>(line[at])]) {
      const auto token = rules_.added_tokens.find(line.substr(at, length));
      if (token == rules_.added_tokens.end()) continue;
      const std::string_view before = line.substr(start, at - start);
      split_text(before, start > 0, pieces);
      if (keeps_space(before, start > 0, *token)) pieces.emplace_back(kSpacer);
      pieces.push_back(*token);
      start = at + token->size();
      at = start - 1;
      break;
    }
  }
  split_text(line.substr(start), start > 0, pieces);
  return pieces;
}

bool PublishedSplitter::keeps_space(std::string_view before, bool follows_token, const std::string& token) const {
  if (!before.ends_with(' ')) return false;
  if (rules_.spaced_tokens.contains(token)) return follows_token || !utf8::is_blank(before);
  return is_bpe_ && !utf8::is_blank(before);
}

void PublishedSplitter::split_text(std::string_view text, bool follows_token, std::vector<std::string>& pieces) const {
  if (utf8::is_blank(text)) return;
  std::vector<std::string> own_pieces = processor_.EncodeAsPieces({text.data(), text.size()});
  if (!splits_each_word_) {
    std::ranges::move(own_pieces, std::back_inserter(pieces));
    return;
  }
  std::string normalized;  // Without byte fallback, the pieces spell it.
  for (const std::string& piece : own_pieces) normalized += piece;
  if (follows_token && rules_.joins_after_tokens && !text.starts_with(' ') && normalized.starts_with(kSpacer))
    normalized.erase(0, kSpacer.size());
  for (std::string_view rest = normalized; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(kSpacer, 1));
    split_word(word, pieces);
    rest.remove_prefix(word.size());
  }
}

// Viterbi's search. Of equal sums the one with the longest last piece wins, and unknown characters in a row are one
// piece.
void PublishedSplitter::split_word(std::string_view word, std::vector<std::string>& pieces) const {
  struct LastPiece {
    double score = -HUGE_VAL;
    size_t start = 0;
    bool is_unknown = false;
  };
  std::vector<LastPiece> best(word.size() + 1);
  best[0].score = 0;
  for (size_t start = 0; start < word.size(); utf8::next(word, start)) {
    for (size_t end = start; end < word.size() && end - start < longest_piece_;) {
      const bool is_one_character = end == start;
      utf8::next(word, end);
      const int id = processor_.PieceToId({&word[start], end - start});
      const bool is_unknown = processor_.IsUnknown(id) || processor_.IsControl(id) || processor_.IsUnused(id);
      if (is_unknown && !is_one_character) continue;
      const double score = best[start].score + (is_unknown ? unknown_score_ : processor_.GetScore(id));
      if (best[end].score == -HUGE_VAL || score > best[end].score) best[end] = {score, start, is_unknown};
    }
  }
  const auto first = std::ssize(pieces);
  for (size_t end = word.size(), start = 0; end > 0; end = start) {
    start = best[end].start;
    while (best[end].is_unknown && best[start].is_unknown) start = best[start].start;
    pieces.emplace_back(word.substr(start, end - start));
  }
  std::reverse(pieces.begin() + first, pieces.end());
}

}  // namespace nmt
