#include "text/unknown_characters.h"

#include <unicode/translit.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <ranges>

#include "base/utf8.h"
#include "io/languages.h"
#include "text/plain_marks.h"

namespace nmt {
namespace {

// Such as ³, ½ and ™, whose plain forms mean something else. Not º, which is a letter.
bool is_raised_or_joined(char32_t letter) {
  const int32_t type = u_getIntPropertyValue(static_cast<UChar32>(letter), UCHAR_DECOMPOSITION_TYPE);
  return (type == U_DT_SUPER || type == U_DT_SUB || type == U_DT_FRACTION || type == U_DT_CIRCLE) &&
         !utf8::is_alphabetic(letter);
}

std::string lowered_form(char32_t letter) {
  return utf8::replace_all(utf8::replace_all(utf8::normalized(utf8::encode({&letter, 1})), "⁄", "/"), "−", "-");
}

std::string in_ascii(const std::string& text) {
  UErrorCode status = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::Transliterator> kToAscii(
      icu::Transliterator::createInstance("Latin-ASCII", UTRANS_FORWARD, status));
  icu::UnicodeString letters = icu::UnicodeString::fromUTF8(text);
  if (kToAscii) kToAscii->transliterate(letters);
  std::string bytes;
  return letters.toUTF8String(bytes);
}

// Where `word` stands in `text`, but not inside a longer word. A number may touch letters.
std::vector<size_t> places_of(const std::string& word, std::string_view text, bool is_number) {
  constexpr size_t kLongestLetter = 4;
  const auto goes_on = [&](char32_t letter) {
    return is_number ? letter >= U'0' && letter <= U'9' : is_of_a_word(letter);
  };
  std::vector<size_t> places;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const size_t look_back = std::min(at, kLongestLetter);
    if (!goes_on((U" " + utf8::decode(text.substr(at - look_back, look_back))).back()) &&
        !goes_on((utf8::decode(text.substr(at + word.size(), kLongestLetter)) + U" ").front()))
      places.push_back(at);
  }
  return places;
}

// A vocabulary that was cut to a size may lack the piece for a letter at a word's start, and still has the letter.
bool has_letter(const Tokenizer& tokenizer, char32_t letter) {
  const std::string own = utf8::encode({&letter, 1});
  return knows(tokenizer, own) || (tokenizer.has_piece(own) && (letter < 0x80 || tokenizer.vocabulary().has(own)));
}

}  // namespace

bool is_of_a_word(char32_t letter) {
  return is_raised_or_joined(letter) || ((U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0 &&
                                         !is_written_without_spaces(letter));
}

std::optional<std::string> stand_in_for(char32_t letter, const Tokenizer& tokenizer) {
  if (letter < 0x80) return std::nullopt;
  const std::string own = utf8::encode({&letter, 1});
  const bool is_raised = is_raised_or_joined(letter);
  if (!is_raised && !utf8::is_alphabetic(letter)) return std::nullopt;
  if (has_letter(tokenizer, letter) && (!is_raised || tokenizer.normalize(own).find(own) != std::string::npos))
    return std::nullopt;
  for (const std::string& like : {is_raised ? lowered_form(letter) : without_accents(own), in_ascii(own)}) {
    if (like != own && !like.empty() && knows(tokenizer, like)) return like;
  }
  return std::nullopt;
}

UnknownCharacters::UnknownCharacters(const Tokenizer& source, std::string_view sentence, bool carries)
    : readable_(with_plain_marks(source, sentence)) {
  if (!carries || source.subword_model().empty() || !utf8::is_valid(readable_)) return;
  const std::u32string whole = utf8::decode(readable_);
  if (knows(source, readable_) && std::ranges::none_of(whole, is_raised_or_joined)) return;

  const auto can_read = [&](char32_t letter) { return has_letter(source, letter) || stand_in_for(letter, source); };
  const auto bypasses = [&](char32_t letter) {
    return letter == U' ' || (!utf8::is_alphabetic(letter) && !can_read(letter));
  };
  // A symbol that touches a word, as in £5, belongs to it.
  auto first = std::ranges::find_if_not(whole, bypasses);
  auto last = std::max(first, std::ranges::find_if_not(whole | std::views::reverse, bypasses).base());
  if (first != last && is_of_a_word(*first)) {
    while (first != whole.begin() && first[-1] != U' ') --first;
  }
  start_ = utf8::encode({whole.begin(), first});
  end_ = utf8::encode({last, whole.end()});

  readable_.clear();
  const auto is_known_alone = [&](char32_t letter) { return !is_of_a_word(letter) && can_read(letter); };
  for (auto start = first, end = start; start != last; start = end) {
    end = is_known_alone(*start) ? start + 1 : std::find_if(start, last, is_known_alone);
    const std::string text = utf8::encode({start, end});
    // A letter and its accent may be known only together.
    if (std::all_of(start, end, can_read) || knows(source, text)) {
      add_word({start, end}, source);
    } else {
      add_unreadable(text, sentence, source);
    }
  }
}

// A model that has learnt ³ is given that, but may still write 3.
void UnknownCharacters::add_word(std::u32string_view letters, const Tokenizer& source) {
  Word word{.original = utf8::encode(letters)};
  std::string given;
  for (const char32_t letter : letters) {
    const std::optional<std::string> stand_in = stand_in_for(letter, source);
    const std::string own = utf8::encode({&letter, 1});
    std::string plain = stand_in.value_or(is_raised_or_joined(letter) ? lowered_form(letter) : own);
    if (plain != own && plain.find('/') != std::string::npos && !given.empty()) plain.insert(0, " ");  // As in 2½.
    given += stand_in ? plain : own;
    word.copied += plain;
  }
  if (word.copied != word.original) {
    word.earlier = places_of(word.copied, readable_, false).size();
    words_.push_back(word);
  }
  readable_ += given;
}

void UnknownCharacters::add_unreadable(const std::string& text, std::string_view sentence, const Tokenizer& source) {
  if (!words_.empty() && words_.back().is_number && readable_.ends_with(words_.back().copied + " ")) {
    words_.back().original += " " + text;  // Neighbours stay together.
    readable_.pop_back();
    return;
  }
  // Three digits are too few to be grouped or taken for a year, and too many to be spelt out.
  int number = 731;
  const auto is_taken = [&](const std::string& digits) {
    return sentence.find(digits) != std::string_view::npos || readable_.find(digits) != std::string::npos;
  };
  while (is_taken(std::to_string(number))) number += 3;
  words_.push_back({text, std::to_string(number), 0, /*is_number=*/true});
  if (knows(source, words_.back().copied)) readable_ += words_.back().copied;
}

UnknownCharacters::Restored UnknownCharacters::restore(std::string translation) const {
  // A sentence of nothing but unknown words comes through untranslated.
  bool is_in_doubt = std::ranges::any_of(words_, &Word::is_number) &&
                     std::ranges::none_of(utf8::decode(readable_), utf8::is_alphabetic);
  std::string left_out;
  for (const Word& word : words_ | std::views::reverse) {
    const std::vector<size_t> places = places_of(word.copied, translation, word.is_number);
    if (!word.is_number && places.size() <= word.earlier && translation.find(word.original) != std::string::npos)
      continue;
    if (!places.empty()) {
      translation.replace(places[std::min(word.earlier, places.size() - 1)], word.copied.size(), word.original);
      continue;
    }
    is_in_doubt = true;
    if (word.is_number) left_out.insert(0, " " + word.original);
  }
  return {start_ + (translation.empty() ? std::string(utf8::trim(left_out)) : translation + left_out) + end_,
          is_in_doubt};
}

}  // namespace nmt
