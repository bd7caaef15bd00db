#include "text/references.h"

#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "base/utf8.h"
#include "text/languages.h"
#include "text/metric_tokenizers.h"

namespace nmt {
namespace {

constexpr std::string_view kSpacer = "▁";    // SentencePiece's, in place of a space.
constexpr std::string_view kJoiner = "￭";    // The OpenNMT Tokenizer's, on either side of a cut.
constexpr std::string_view kBpeMark = "@@";  // subword-nmt's, before a cut.

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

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
void decode_byte_pieces(std::string& line) {
  constexpr size_t kLength = 6;
  for (size_t at = line.find("<0x"); at != std::string::npos && at + kLength <= line.size();
       at = line.find("<0x", at + 1)) {
    uint8_t byte = 0;
    const char* const last = &line[at + kLength - 1];
    if (*last == '>' && std::from_chars(last - 2, last, byte, 16).ptr == last)
      line.replace(at, kLength, 1, static_cast<char>(byte));
  }
}

std::string join_pieces(std::string line, std::string_view mark) {
  const std::string text(mark);
  if (mark == kSpacer) {
    std::erase(line, ' ');
    replace_all(line, mark, " ");
    decode_byte_pieces(line);
  } else if (mark == kJoiner) {
    replace_all(line, text + " ", mark);
    replace_all(line, " " + text, mark);
    replace_all(line, mark, "");
  } else {
    replace_all(line += ' ', text + " ", "");
  }
  return std::string(utf8::trim(line));
}

}  // namespace

References::References(std::vector<Lines> translations)
    : translations_(std::move(translations)), mark_(find_mark(translations_.front())) {
  if (mark_.empty()) return;
  log::info(
      "Note: the references are split into pieces ({}), so they and the translations are joined into words before "
      "scoring.",
      mark_);
  for (Lines& translation : translations_) translation = comparable(std::move(translation));
}

Lines References::comparable(Lines hypotheses) const {
  if (mark_.empty()) return hypotheses;
  // Text that is joined already would lose its spaces.
  if (mark_ == kSpacer &&
      std::ranges::none_of(hypotheses, [](const std::string& line) { return has_pieces(line, kSpacer); }))
    return hypotheses;
  for (std::string& line : hypotheses) line = join_pieces(std::move(line), mark_);
  return hypotheses;
}

void References::warn_if_unspaced(BleuTokenizer tokenizer, std::string_view setting) const {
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
  if (letters <= std::max(words, kLettersInALongWord * words_with_them)) return;
  log::warning(
      "the references have no spaces between their words, and BLEU's tokenizer {} needs them, so BLEU will stay near "
      "0. Set {} to zh for Chinese, or to char for other languages; or use chrF.",
      kBleuTokenizerNames[static_cast<size_t>(tokenizer)], setting);
}

}  // namespace nmt
