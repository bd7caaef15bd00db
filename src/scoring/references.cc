#include "scoring/references.h"

#include <unicode/uscript.h>

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "scoring/metric_tokenizers.h"
#include "text/tokenizer.h"

namespace nmt {
namespace {

constexpr std::string_view kJoiner = "￭";    // The OpenNMT Tokenizer's, on either side of a cut.
constexpr std::string_view kBpeMark = "@@";  // subword-nmt's, before a cut.

bool has_pieces(const std::string& line, std::string_view mark) {
  return mark == kBpeMark ? line.find("@@ ") != std::string::npos : line.find(mark) != std::string::npos;
}

// Every line of SentencePiece's has its mark; of the others, only those with a rare word.
std::string_view find_mark(const Lines& lines) {
  const int64_t written = std::ssize(lines) - std::ranges::count_if(lines, utf8::is_blank);
  for (const auto& [mark, one_in] : {std::pair{kSpacer, 2}, {kJoiner, 20}, {kBpeMark, 20}}) {
    if (std::ranges::count_if(lines, [&](const std::string& line) { return has_pieces(line, mark); }) * one_in >
        written)
      return mark;
  }
  return {};
}

// Such as <0xE2>.
std::string decode_byte_pieces(std::string_view line) {
  constexpr size_t kLength = 6;
  std::string text;
  while (!line.empty()) {
    uint8_t byte = 0;
    const bool is_piece = line.size() >= kLength && line.starts_with("<0x") && line[kLength - 1] == '>' &&
                          std::from_chars(&line[3], &line[kLength - 1], byte, 16).ptr == &line[kLength - 1];
    text += is_piece ? static_cast<char>(byte) : line.front();
    line.remove_prefix(is_piece ? kLength : 1);
  }
  return text;
}

std::string join_pieces(std::string line, std::string_view mark) {
  using utf8::replace_all;
  const std::string text(mark);
  if (mark == kSpacer) {
    std::erase(line, ' ');
    line = decode_byte_pieces(replace_all(line, mark, " "));
  } else if (mark == kJoiner) {
    line = replace_all(replace_all(replace_all(line, text + " ", mark), " " + text, mark), mark, "");
  } else {
    line = replace_all(line + ' ', text + " ", "");
  }
  return std::string(utf8::trim(line));
}

// For text without spaces. Japanese has its syllables between the Chinese characters.
bool is_chinese(const Lines& lines) {
  int64_t han = 0;
  int64_t others = 0;
  for (const std::string& line : lines) {
    for (const char32_t letter : utf8::decode(line)) {
      UErrorCode status = U_ZERO_ERROR;
      const UScriptCode script = uscript_getScript(static_cast<UChar32>(letter), &status);
      if (is_written_without_spaces(letter) && script != USCRIPT_COMMON) ++(script == USCRIPT_HAN ? han : others);
    }
  }
  return han > 10 * others;
}

}  // namespace

References::References(std::vector<Lines> translations, std::optional<TagRemover> tags)
    : translations_(std::move(translations)), mark_(find_mark(translations_.front())), tags_(std::move(tags)) {
  if (!mark_.empty()) {
    log::note_once(fmt::format(
        "the references are split into pieces ({}), so they and the translations are joined into words before scoring.",
        mark_));
  }
  for (Lines& translation : translations_) translation = comparable(std::move(translation));
}

Lines References::comparable(Lines hypotheses) const {
  if (!tags_) return joined(std::move(hypotheses));
  for (std::string& line : hypotheses) line = apply_case_markup(line);
  hypotheses = joined(std::move(hypotheses));
  for (std::string& line : hypotheses) line = tags_->remove(line);
  return hypotheses;
}

ScoringConfig References::fit(ScoringConfig scoring) const {
  scoring.removes_tags = tags_.has_value();
  if (scoring.tokenize != BleuTokenizer::kAuto) return scoring;
  scoring.tokenize = !lack_spaces_for(BleuTokenizer::k13a) ? BleuTokenizer::k13a
                     : is_chinese(translations_.front())   ? BleuTokenizer::kZh
                                                           : BleuTokenizer::kChar;
  return scoring;
}

Lines References::joined(Lines hypotheses) const {
  if (mark_.empty()) return hypotheses;
  // Text that is joined already would lose its spaces.
  if (mark_ == kSpacer &&
      std::ranges::none_of(hypotheses, [](const std::string& line) { return has_pieces(line, kSpacer); }))
    return hypotheses;
  for (std::string& line : hypotheses) line = join_pieces(std::move(line), mark_);
  return hypotheses;
}

bool References::lack_spaces_for(BleuTokenizer tokenizer) const {
  constexpr int64_t kLettersInALongWord = 5;
  int64_t letters = 0;  // Of such scripts.
  int64_t words_with_them = 0;
  int64_t words = 0;
  for (const std::string& line : translations_.front()) {
    const std::u32string text = tokenize_for_bleu(utf8::decode(line), tokenizer);
    for (const std::u32string_view word : utf8::split_on_space(text)) {
      const int64_t count = std::ranges::count_if(word, is_written_without_spaces);
      letters += count;
      words_with_them += count > 0 ? 1 : 0;
      ++words;
    }
  }
  return letters > std::max(words, kLettersInALongWord * words_with_them);
}

void References::warn_if_unspaced_for_ter() const {
  if (lack_spaces_for(BleuTokenizer::kNone))
    log::warning(
        "the references have no spaces between their words, and TER needs them, so it will stay near 100. Use chrF.");
}

void References::warn_if_unspaced(BleuTokenizer tokenizer, std::string_view setting) const {
  if (!lack_spaces_for(tokenizer)) return;
  log::warning(
      "the references have no spaces between their words, and BLEU's tokenizer {} needs them, so BLEU will stay near "
      "0. Set {} to zh for Chinese, or to char for other languages; or use chrF.",
      kBleuTokenizerNames[static_cast<size_t>(tokenizer)], setting);
}

}  // namespace nmt
