#include "text/opennmt/opennmt_tokenizer.h"

#include <fmt/ranges.h>

#include <charconv>

#include "text/opennmt/casing.h"
#include "text/opennmt/segmenter.h"

namespace nmt::opennmt {
namespace {

std::vector<std::string> characters_of(std::string_view line) {
  std::vector<std::string> characters;
  for (const Letter& letter : letters_of(line))
    characters.emplace_back(letter.value == U' ' ? kSpacerMark : letter.bytes);
  return characters;
}

// Only what the tokenizer itself would write counts as an escape.
std::string unescaped(std::string text) {
  for (size_t at = text.find(kEscape); at != std::string::npos; at = text.find(kEscape, at + 1)) {
    const std::string digits = text.substr(at + kEscape.size(), kEscapeDigits);
    uint32_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    const auto letter = static_cast<char32_t>(value);
    if (value > 0 && !U_IS_SURROGATE(value) && fmt::format("{:04x}", value) == digits)
      text.replace(at, kEscape.size() + kEscapeDigits, utf8::encode({&letter, 1}));
  }
  return text;
}

bool remove_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

bool remove_end(std::string_view& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text.remove_suffix(end.size());
  return true;
}

}  // namespace

Tokenizer::Tokenizer(Description description, const std::string& name)
    : description_(std::move(description)), settings_(Settings::from(description_, name)) {
  const std::vector<std::string> allowed = allowed_subwords(description_, settings_, name);
  const auto& files = description_.files;
  if (files.contains(kBpeFile)) subwords_ = make_bpe(files.at(kBpeFile), allowed, settings_, name);
  if (files.contains(kSentencePieceFile))
    subwords_ = make_sentencepiece(files.at(kSentencePieceFile), allowed, settings_, name);
}

Tokens Tokenizer::with_subwords(Tokens words, const Draws* draws) const {
  Tokens all;
  all.reserve(2 * words.size());
  for (Token& word : words) {
    if (is_placeholder(word.text)) {
      all.push_back(std::move(word));
      continue;
    }
    for (bool is_first = true; Token& piece : subwords_->split(word, draws)) {
      piece.continues_word = !std::exchange(is_first, false);
      piece.casing = piece.continues_word && word.casing == Casing::kCapitalized ? Casing::kLower : word.casing;
      if (word.casing == Casing::kMixed) piece.casing = casing_of(piece.text);
      all.push_back(std::move(piece));
    }
  }
  return all;
}

void Tokenizer::write_with_joiners(Token token, bool is_first, bool is_last, std::vector<std::string>& written) const {
  const bool on_left = token.joins_left && !is_first;
  const bool on_right = token.joins_right && !is_last;
  if ((token.is_preserved && !token.has_spacer) || settings_.joiner_new) {
    if (on_left) written.push_back(settings_.joiner);
    written.push_back(std::move(token.text));
    if (on_right) written.push_back(settings_.joiner);
    return;
  }
  if (on_left) token.text.insert(0, settings_.joiner);
  if (on_right) token.text += settings_.joiner;
  written.push_back(std::move(token.text));
}

void Tokenizer::write_with_spacer(Token token, bool follows_space, std::vector<std::string>& written) const {
  const bool stands_alone = token.is_preserved || settings_.spacer_new;
  if (follows_space && stands_alone) written.emplace_back(kSpacerMark);
  if (follows_space && !stands_alone) token.text.insert(0, kSpacerMark);
  written.push_back(std::move(token.text));
}

std::vector<std::string> Tokenizer::split(std::string_view line, const Draws* draws) const {
  if (settings_.mode == Mode::kEachCharacter) return characters_of(line);
  Tokens tokens = segment(line, settings_);
  for (Token& token : tokens) {
    if (settings_.case_markup && !is_placeholder(token.text)) make_lower_case(token, settings_.lang);
  }
  if (subwords_) tokens = with_subwords(std::move(tokens), draws);
  const std::vector<CaseMarkup> markup = settings_.case_markup ? case_markup_of(tokens, settings_.soft_case_regions)
                                                               : std::vector<CaseMarkup>(tokens.size());
  std::vector<std::string> written;
  written.reserve(tokens.size());
  bool last_joins = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    Token& token = tokens[i];
    const bool is_joined = std::exchange(last_joins, token.joins_right) || token.joins_left;
    const bool follows_space = settings_.spacer_annotate && (i > 0 ? !is_joined : token.has_spacer);
    if (!markup[i].before.empty()) written.emplace_back(markup[i].before);
    if (settings_.joiner_annotate) {
      write_with_joiners(std::move(token), i == 0, i + 1 == tokens.size(), written);
    } else {
      write_with_spacer(std::move(token), follows_space, written);
    }
    if (!markup[i].after.empty()) written.emplace_back(markup[i].after);
  }
  std::erase(written, "");
  return written;
}

std::string Tokenizer::join(std::span<const std::string> tokens) const {
  if (settings_.mode == Mode::kEachCharacter)
    return utf8::replace_all(fmt::format("{}", fmt::join(tokens, "")), kSpacerMark, " ");
  std::string line;
  CaseReader cases;
  bool is_joined = true;
  for (std::string_view text : tokens) {
    if (text.empty() || cases.take_markup(text)) continue;
    // Both joiners may overlap, as in @@@.
    const bool joins_right = !settings_.spacer_annotate && text.ends_with(settings_.joiner);
    const bool joins_left =
        settings_.spacer_annotate ? !remove_start(text, kSpacerMark) : remove_start(text, settings_.joiner);
    if (joins_right) remove_end(text, settings_.joiner);
    if (!std::exchange(is_joined, joins_right) && !joins_left && !settings_.with_separators) line += ' ';
    if (text.empty()) continue;
    const Casing casing = cases.take_casing();
    line += is_placeholder(text) ? text : unescaped(restore_case(text, casing, settings_.lang));
  }
  return line;
}

}  // namespace nmt::opennmt
