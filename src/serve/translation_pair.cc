#include "serve/translation_pair.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/utf8.h"
#include "lexicon/words.h"

namespace nmt::opus_cat {
namespace {

constexpr std::array<std::string_view, 3> kTagWords = {"TAGPAIRSTART", "TAGPAIREND",
                                                       "PLACEHOLDER"};  // By InlineCode::Kind.

bool is_in_word(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 || byte == '_' || static_cast<uint8_t>(byte) >= 0x80;
}

// Words and signs, each with ▁ for every space before it, so that together they are the text.
class Pieces {
 public:
  explicit Pieces(std::string_view text) {
    const std::u32string letters = utf8::decode(text);
    size_t done = 0;
    size_t count = 0;
    for (const WordSpan& word : split_words(letters)) {
      if (word.end <= done) continue;
      const std::u32string_view piece = std::u32string_view(letters).substr(done, word.end - done);
      count += piece.size() - std::ranges::count(piece, U' ');
      texts.push_back(utf8::replace_all(utf8::encode(piece), " ", "▁"));
      ends_.push_back(static_cast<double>(count));
      done = word.end;
    }
    if (texts.empty()) {
      texts.emplace_back();
      ends_.push_back(1);
    }
    texts.back() += utf8::replace_all(utf8::encode(std::u32string_view(letters).substr(done)), " ", "▁");
  }

  size_t at(double share) const {
    return std::min<size_t>(std::ranges::upper_bound(ends_, share * ends_.back()) - ends_.begin(), ends_.size() - 1);
  }
  double middle_of(size_t piece) const {
    return (ends_[piece] + (piece > 0 ? ends_[piece - 1] : 0)) / 2 / ends_.back();
  }

  std::vector<std::string> texts;

 private:
  std::vector<double> ends_;  // In letters, without the spaces.
};

}  // namespace

// The plug-in puts a space on each side of a word, and pairs the tags by their nesting.
MarkedText with_tag_words_as_codes(std::string_view input) {
  MarkedText marked;
  for (size_t at = 0; at < input.size();) {
    const size_t start = at + (input[at] == ' ' ? 1 : 0);
    const auto* const word = std::ranges::find_if(kTagWords, [&](std::string_view each) {
      const size_t end = start + each.size();
      return (at == 0 || start > at) && input.substr(start).starts_with(each) &&
             (end == input.size() || input[end] == ' ');
    });
    if (word == kTagWords.end()) {
      marked.text += input[at++];
      continue;
    }
    marked.add_code({.kind = static_cast<InlineCode::Kind>(word - kTagWords.begin()), .native = std::string(*word)});
    at = start + word->size();
    const auto follows = [&](std::string_view each) {
      return at < input.size() && input.substr(at + 1).starts_with(each);
    };
    if (std::ranges::none_of(kTagWords, follows)) ++at;
  }
  return marked;
}

// It finds only whole words, and takes a space after a start or before an end as part of the word.
std::string with_codes_as_tag_words(const MarkedText& translation) {
  std::string text;
  size_t done = 0;
  bool follows_word = false;
  const auto append = [&](std::string_view more, bool is_word) {
    if (more.empty()) return;
    if ((is_word || follows_word) && !text.empty() && is_in_word(text.back()) && is_in_word(more.front())) text += ' ';
    text += more;
    follows_word = is_word;
  };
  for (const InlineCode& code : translation.codes) {
    append(std::string_view(translation.text).substr(done, code.place - done), false);
    append(code.native, true);
    done = code.place;
  }
  append(std::string_view(translation.text).substr(done), false);
  return text;
}

Json describe_alignment(std::string_view source, std::string_view translation, std::span<const Link> links) {
  const Pieces sources(source);
  const Pieces targets(translation);
  std::set<std::pair<size_t, size_t>> pairs;
  for (const Link& link : links) pairs.emplace(sources.at(link.source), targets.at(link.target));
  for (size_t i = 0; links.empty() && i < sources.texts.size(); ++i) pairs.emplace(i, targets.at(sources.middle_of(i)));
  Json to_target = Json::object();
  Json to_source = Json::object();
  std::vector<std::string> written;
  for (const auto& [from, to] : pairs) {
    to_target[std::to_string(from)].push_back(to);
    to_source[std::to_string(to)].push_back(from);
    written.push_back(fmt::format("{}-{}", from, to));
  }
  return {{"SegmentedSourceSentence", sources.texts},
          {"SegmentedTranslation", targets.texts},
          {"SegmentedAlignmentSourceToTarget", to_target},
          {"SegmentedAlignmentTargetToSource", to_source},
          {"AlignmentString", fmt::format("{}", fmt::join(written, " "))},
          {"RawTranslation", fmt::format("{}", fmt::join(targets.texts, " "))},
          {"Segmentation", 1}};  // SentencePiece's way of writing spaces.
}

}  // namespace nmt::opus_cat
