#include "text/new_characters.h"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "base/utf8.h"
#include "text/plain_marks.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

// Without the spacer that a line starts with, unless that is all.
std::vector<std::string> tokens_inside_a_word(const Tokenizer& tokenizer, const std::string& text) {
  if (tokenizer.vocabulary().has(text)) return {text};
  if (text == " ") return {std::string(kSpacer)};
  std::vector<std::string> tokens = tokenizer.split(text);
  std::erase_if(tokens,
                [&](const std::string& token) { return token == kSpacer || !tokenizer.vocabulary().has(token); });
  return tokens;
}

}  // namespace

void CharacterCounts::add(std::string_view line) {
  const std::vector<std::string_view> tokens = bracketed_tokens_in(line);
  auto token = tokens.begin();
  for (size_t at = 0; at < line.size();) {
    if (token != tokens.end() && token->data() == &line[at]) {
      at += token++->size();
    } else if (const auto letter = utf8::next(line, at)) {
      ++counts_[*letter];
    }
  }
}

int64_t CharacterCounts::of(std::string_view character) const {
  const std::u32string letters = utf8::decode(character);
  const auto found = letters.size() == 1 ? counts_.find(letters.front()) : counts_.end();
  return found != counts_.end() ? found->second : 0;
}

std::vector<std::string> CharacterCounts::commonest_first() const {
  std::vector<std::pair<char32_t, int64_t>> sorted(counts_.begin(), counts_.end());
  std::ranges::sort(sorted, {}, [](const auto& each) { return std::pair{-each.second, each.first}; });
  std::vector<std::string> characters;
  characters.reserve(sorted.size());
  for (const auto& each : sorted) characters.push_back(utf8::encode({&each.first, 1}));
  return characters;
}

bool is_normalized_away(const Tokenizer& tokenizer, const std::string& character) {
  const auto letter = static_cast<UChar32>(utf8::decode(character).front());
  UErrorCode status = U_ZERO_ERROR;
  const bool is_text = (U_GET_GC_MASK(letter) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) == 0 && letter != U' ' &&
                       letter != U'\uFEFF' && letter != U'\uFFFD' && character != kSpacer;
  return is_text && icu::Normalizer2::getNFCInstance(status)->isNormalized(icu::UnicodeString(letter), status) != 0 &&
         tokenizer.normalize("1" + character + "1").find(character) == std::string::npos;
}

std::vector<std::string> unwritable_characters(const Tokenizer& tokenizer, const CharacterCounts& targets) {
  std::vector<std::string> characters = targets.commonest_first();
  std::erase_if(characters, [&](const std::string& each) {
    return static_cast<uint8_t>(each.front()) <= ' ' ||
           (knows(tokenizer, each) && !is_normalized_away(tokenizer, each));
  });
  return characters;
}

// A few updates hardly move a published model's embeddings, so a token is learnt only if it starts near its place. In
// t5-small, where Ö belongs, a random row has a log probability of -20, and this blend has over -1. With
// more of the unknown token's row, Ö would be written for every unfamiliar token.
TokenStart start_of_character(const std::string& character, const Tokenizer& tokenizer, const CharacterCounts& targets,
                              double share_of_unknown) {
  const auto mark = plain_marks().find(utf8::decode(character).front());
  const std::string plain = mark != plain_marks().end() ? mark->second : utf8::normalized(character);
  if (const auto parts = tokens_inside_a_word(tokenizer, plain); plain != character && !parts.empty()) {
    // The model writes the plain form so far. A rare ³ must not start out taking the place of every other 3.
    const bool is_rare = targets.of(character) < targets.of(plain) || targets.of(character) == 0;
    return {parts, is_rare ? 0.8F : 1, 0, 0.4F};
  }
  TokenStart start{.of_parts = 0.9F, .of_noise = 0.3F};
  for (const std::string& like : {without_accents(character), utf8::to_lower(character), utf8::to_upper(character)}) {
    if (like != character && tokenizer.vocabulary().has(like)) start.parts.push_back(like);
  }
  // The model has learnt to write the unknown token for it. Dozens of rare ones would drown the common ones there.
  constexpr double kCommonShare = 0.05;
  if (share_of_unknown >= kCommonShare) start.of_unknown = 0.35F;
  return start;
}

}  // namespace nmt
