#include "text/unknown_characters.h"

#include <fmt/ranges.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <ranges>

#include "base/utf8.h"
#include "io/languages.h"
#include "text/plain_marks.h"

namespace nmt {
namespace {

bool is_of_a_word(char32_t letter) {
  return (U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0 && !is_written_without_spaces(letter);
}

std::string word_at_start(std::string_view text) {
  const std::u32string letters = utf8::decode(text);
  return utf8::encode({letters.begin(), std::ranges::find_if_not(letters, is_of_a_word)});
}

std::string word_at_end(std::string_view text) {
  const std::u32string letters = utf8::decode(text);
  return utf8::encode({std::ranges::find_if_not(letters | std::views::reverse, is_of_a_word).base(), letters.end()});
}

// Where `word` stands in `text`, but not inside a longer word.
std::vector<size_t> places_of(const std::string& word, std::string_view text) {
  constexpr size_t kLongestLetter = 4;
  std::vector<size_t> places;
  for (size_t at = text.find(word); at != std::string_view::npos && !word.empty(); at = text.find(word, at + 1)) {
    const size_t look_back = std::min(at, kLongestLetter);
    if (word_at_end(text.substr(at - look_back, look_back)).empty() &&
        word_at_start(text.substr(at + word.size(), kLongestLetter)).empty())
      places.push_back(at);
  }
  return places;
}

// False if `text` lacks the word. The one after `earlier` others is taken, or else the last.
bool replace_word(std::string& text, const std::string& word, size_t earlier, const std::string& replacement) {
  const std::vector<size_t> places = places_of(word, text);
  if (!places.empty()) text.replace(places[std::min(earlier, places.size() - 1)], word.size(), replacement);
  return !places.empty();
}

// Such as ³, ½ and ™, whose plain forms mean something else. Not º, which is a letter.
bool is_raised_or_joined(char32_t letter) {
  const int32_t type = u_getIntPropertyValue(static_cast<UChar32>(letter), UCHAR_DECOMPOSITION_TYPE);
  return (type == U_DT_SUPER || type == U_DT_SUB || type == U_DT_FRACTION || type == U_DT_CIRCLE) &&
         u_isalpha(static_cast<UChar32>(letter)) == 0;
}

// What the model reads in place of `letter`, if that isn't the letter itself or the unknown token.
std::optional<std::string> stand_in_for(char32_t letter, const Tokenizer& tokenizer) {
  if (letter < 0x80) return std::nullopt;
  const std::string own = utf8::encode({&letter, 1});
  if (is_raised_or_joined(letter) && tokenizer.normalize(own).find(own) == std::string::npos)
    return utf8::replace_all(utf8::normalized(own), "⁄", "/");
  const std::string base = without_accents(own);
  return base != own && !base.empty() && !knows(tokenizer, own) && knows(tokenizer, base) ? std::optional(base)
                                                                                          : std::nullopt;
}

}  // namespace

UnknownCharacters::UnknownCharacters(const Tokenizer& source, std::string_view sentence) {
  const std::string plain = with_plain_marks(source, sentence);
  if (source.subword_model().empty() || !utf8::is_valid(plain)) {
    readable_ = plain;
    return;
  }
  const std::u32string letters = utf8::decode(plain);
  const auto belongs = [](char32_t letter) { return is_of_a_word(letter) || is_raised_or_joined(letter); };
  for (auto start = letters.begin(), end = start; start != letters.end(); start = end) {
    end = belongs(*start) ? std::find_if_not(start, letters.end(), belongs) : start + 1;
    Respelt word{.original = utf8::encode({start, end})};
    for (const char32_t letter : std::u32string_view(start, end)) {
      const std::string read = stand_in_for(letter, source).value_or(utf8::encode({&letter, 1}));
      const bool is_mixed_number = read.size() > 1 && read.find('/') != std::string::npos && !word.read.empty();
      word.read += (is_mixed_number ? " " : "") + read;
    }
    if (word.read != word.original) {
      word.earlier = places_of(word.read, readable_).size();
      respelt_.push_back(word);
    }
    readable_ += word.read;
  }
  find_runs(source);
}

void UnknownCharacters::find_runs(const Tokenizer& source) {
  const std::vector<std::string> pieces = source.split(readable_);
  for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
    if (source.vocabulary().has(*piece)) continue;
    const std::string before = fmt::format("{}", fmt::join(pieces.begin(), piece, ""));
    const std::string after = fmt::format("{}", fmt::join(piece + 1, pieces.end(), ""));
    runs_.push_back({utf8::replace_all(*piece, kSpacer, " "), piece->starts_with(kSpacer) ? "" : word_at_end(before),
                     word_at_start(after), before.empty() || before == kSpacer, after.empty()});
  }
}

// Each takes a run with the same neighbours, or else the first. One inside a word takes none from outside a word: there
// the model wanted a letter that it lacks. False if any is left without.
bool UnknownCharacters::fill_unknown_tokens(std::vector<std::string>& tokens, const std::string& unknown,
                                            std::vector<Run>& waiting) {
  bool are_all_filled = true;
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    if (*token != unknown) continue;
    const std::string before = word_at_end(fmt::format("{}", fmt::join(tokens.begin(), token, "")));
    const std::string after = word_at_start(fmt::format("{}", fmt::join(token + 1, tokens.end(), "")));
    auto run =
        std::ranges::find_if(waiting, [&](const Run& each) { return each.before == before && each.after == after; });
    if (run == waiting.end())
      run = std::ranges::find_if(waiting, [&](const Run& each) {
        return (before.empty() && after.empty()) || !each.before.empty() || !each.after.empty();
      });
    are_all_filled = are_all_filled && run != waiting.end();
    *token = run != waiting.end() ? run->text : "";
    if (run != waiting.end()) waiting.erase(run);
  }
  std::erase(tokens, "");
  return are_all_filled;
}

UnknownCharacters::Restored UnknownCharacters::restore(const Tokenizer& target, std::vector<std::string> tokens) const {
  if (target.subword_model().empty()) return {target.join(tokens)};
  std::vector<Run> waiting = runs_;
  for (const std::string& token : tokens) {  // Those that attention has copied already.
    const auto run = std::ranges::find(waiting, utf8::replace_all(token, kSpacer, " "), &Run::text);
    if (run != waiting.end()) waiting.erase(run);
  }
  const bool has_gap = !fill_unknown_tokens(tokens, target.vocabulary().tokens().back(), waiting);
  bool is_in_doubt = has_gap;
  std::string text = target.join(tokens);

  for (const Run& run : waiting) {
    const std::string word = run.before + run.text + run.after;
    if (replace_word(text, run.before + run.after, 0, word)) continue;
    const bool is_letter = u_isalpha(static_cast<UChar32>(utf8::decode(run.text).back())) != 0;
    is_in_doubt = is_in_doubt || is_letter || word != run.text || !(run.is_first || run.is_last);
    if (word != run.text && !word_at_start(run.text).empty()) continue;  // One letter of a word is no use alone.
    text = utf8::trim(run.is_first ? run.text + " " + text : text + " " + run.text);
  }
  for (const Respelt& word : respelt_ | std::views::reverse)
    is_in_doubt = !replace_word(text, word.read, word.earlier, word.original) || is_in_doubt;
  return {text, is_in_doubt, has_gap};
}

}  // namespace nmt
