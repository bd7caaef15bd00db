#include "text/subword_cache.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "base/utf8.h"
#include "text/subword_model.h"

namespace nmt {
namespace {

// About 15 MB. The common words come early, and a longer "word" is a sentence of a script without spaces.
constexpr size_t kMostCachedWords = 1 << 17;
constexpr size_t kLongestCachedWord = 40;

bool is_plain_text(const SubwordModel::Piece& piece) {
  using enum SubwordModel::PieceType;
  return (piece.type == kNormal || piece.type == kUserDefined) && piece.text.find_first_of("\r\n") == std::string::npos;
}

// An unused piece is taken apart again by a rule that depends on the whole line.
bool stays_within_a_word(const SubwordModel::Piece& piece) {
  return piece.type != SubwordModel::PieceType::kUnused && piece.text.find(' ') == std::string::npos &&
         piece.text.find(kSpacer, 1) == std::string::npos;
}

}  // namespace

SubwordCache::SubwordCache(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {
  if (tokenizer.subword_model().empty()) return;
  const SubwordModel model = SubwordModel::parse(tokenizer.subword_model());
  const bool starts_each_word_with_a_spacer = tokenizer.normalize("1 2") == "▁1▁2";
  if (!starts_each_word_with_a_spacer || !model.denormalizer_spec.empty()) return;
  // A unigram model sums its scores along the line, so the words before can round a near tie the other way.
  splits_word_by_word_ = model.is_bpe() && tokenizer.rules() == nullptr && model.character_map().empty() &&
                         std::ranges::all_of(model.pieces, stays_within_a_word);
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  surfaces_.resize(vocabulary.size());
  for (const SubwordModel::Piece& piece : model.pieces) {
    if (is_plain_text(piece) && vocabulary.has(piece.text))
      surfaces_[vocabulary.id(piece.text)] = utf8::replace_all(piece.text, kSpacer, " ");
  }
}

bool SubwordCache::append_word(std::string_view word, TokenIds& ids,
                               std::shared_lock<std::shared_mutex>& reading) const {
  if (const auto known = words_.find(word); known != words_.end()) {
    ids.insert(ids.end(), known->second.begin(), known->second.end());
    return true;
  }
  const bool is_kept = words_.size() < kMostCachedWords && word.size() <= kLongestCachedWord;
  reading.unlock();
  const TokenIds own = tokenizer_.encode(word);
  if (is_kept && !own.empty()) {
    const std::scoped_lock writing(mutex_);
    words_.emplace(word, own);
  }
  reading.lock();
  ids.insert(ids.end(), own.begin(), own.end());
  return !own.empty();
}

TokenIds SubwordCache::encode(std::string_view line) const {
  if (!splits_word_by_word_ || line.find(kSpacer) != std::string_view::npos) return tokenizer_.encode(line);
  TokenIds ids;
  std::shared_lock reading(mutex_);
  for (const auto word : std::views::split(line, ' ')) {
    if (append_word({word.begin(), word.end()}, ids, reading)) continue;
    reading.unlock();
    return tokenizer_.encode(line);
  }
  return ids;
}

std::string SubwordCache::decode(std::span<const TokenId> ids) const {
  if (surfaces_.empty()) return tokenizer_.decode(ids);
  std::string text;
  for (const TokenId id : ids) {
    if (surfaces_.at(id).empty()) return tokenizer_.decode(ids);
    text += surfaces_[id];
  }
  if (text.starts_with("  ")) return tokenizer_.decode(ids);
  return text.starts_with(' ') ? text.substr(1) : text;
}

}  // namespace nmt
