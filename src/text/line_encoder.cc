#include "text/line_encoder.h"

#include <algorithm>

#include "base/utf8.h"

namespace nmt {
namespace {

// One word in capitals is more likely a name or a formula, so there must be two.
bool is_in_capitals(const std::string& text, const TextPipeline& pipeline) {
  if (text != utf8::to_upper(text) || text == utf8::to_lower(text)) return false;
  const auto is_there = [&](const std::string& token) {
    return token != utf8::to_lower(token) && text.find(token) != std::string::npos;
  };
  if (std::ranges::any_of(pipeline.protected_tokens, is_there)) return false;
  std::u32string letters = utf8::decode(text);
  std::ranges::replace_if(
      letters, [](char32_t letter) { return std::u32string_view(U".,:;!?｟｠").find(letter) != std::u32string::npos; },
      U' ');
  return std::ranges::count_if(utf8::split_on_space(letters), [](std::u32string_view word) {
           return word.size() > 1 && std::ranges::all_of(word, utf8::is_alphabetic);
         }) > 1;
}

std::string in_sentence_case(const std::string& text, const std::string& language) {
  std::u32string letters = utf8::decode(utf8::to_lower(text, language));
  const std::u32string capitals = utf8::decode(text);
  const auto first = std::ranges::mismatch(letters, capitals);
  if (first.in1 != letters.end() && first.in2 != capitals.end()) *first.in1 = *first.in2;
  return utf8::encode(letters);
}

}  // namespace

LineEncoder::LineEncoder(const TextPipeline& pipeline, const TranslateOptions& options, int64_t longest_trained)
    : pipeline_(pipeline),
      options_(options),
      longest_sentence_(longest_in_one_piece(options.maximum_decoding_length, longest_trained)),
      splitter_(pipeline.masker, pipeline.protected_tokens, options.languages.source) {}

// A typed tag holds for all of the line, so it comes off before that is split.
SourceLine LineEncoder::encode(std::string_view line) const {
  const auto [tags, text] = pipeline_.take_tags(Side::kSource, line);
  const bool wants_sentences = options_.split_sentences || is_too_long(text);
  SourceLine source{wants_sentences ? splitter_.into_sentences(text) : splitter_.into_branches(text)};
  source.is_halved = splitter_.shorten(source.split, [this](std::string_view part) { return is_too_long(part); });
  for (const std::string& sentence : source.split.sentences)
    source.sentences.push_back(encode_sentence(tags, sentence, source.split.has_message));
  return source;
}

SourceLine LineEncoder::encode_in_one_piece(std::string_view line) const {
  const auto [tags, text] = pipeline_.take_tags(Side::kSource, line);
  return {{{"", ""}, {std::string(text)}}, {encode_sentence(tags, text, false)}};
}

bool LineEncoder::is_too_long(std::string_view text) const {
  if (std::ssize(text) < longest_sentence_ / 2) return false;
  return text.size() > TextPipeline::kMostInputBytes ||
         std::ssize(pipeline_.source.encode(pipeline_.masker.mask(text).text)) > longest_sentence_;
}

Sentence LineEncoder::encode_sentence(const std::string& tags, std::string_view text, bool is_part_of_message) const {
  Sentence sentence{pipeline_.masker.mask(text, is_part_of_message)};
  const std::string& masked = sentence.masked.text;
  sentence.is_in_capitals = options_.match_capitals && is_in_capitals(masked, pipeline_);
  sentence.tags = tags;
  const std::string recased = sentence.recased =
      sentence.is_in_capitals ? in_sentence_case(masked, options_.languages.source) : masked;
  return with_text(std::move(sentence), recased);
}

Sentence LineEncoder::with_text(Sentence sentence, std::string_view text, std::string_view follows) const {
  sentence.characters = {pipeline_.source, text, !options_.replace_unknown_target};
  const std::string& readable = sentence.characters.readable();
  sentence.text = utf8::is_blank(readable) ? "" : (sentence.tags + readable).append(follows);
  sentence.encoded = pipeline_.encode_masked(Side::kSource, sentence.text, options_.prefixes.source);
  return sentence;
}

UnknownCharacters::Restored LineEncoder::restore(const Sentence& sentence, TokenSpan translation,
                                                 std::span<const size_t> attended) const {
  auto [text, is_in_doubt] =
      sentence.characters.restore(attended.empty() ? pipeline_.target.decode(translation)
                                                   : with_unknowns_replaced(sentence, translation, attended));
  if (sentence.is_in_capitals) text = utf8::to_upper(text, options_.languages.target);
  return {pipeline_.masker.unmask(sentence.masked, text), is_in_doubt};
}

std::string LineEncoder::with_unknowns_replaced(const Sentence& sentence, TokenSpan translation,
                                                std::span<const size_t> attended) const {
  const Vocabulary& vocabulary = pipeline_.target.vocabulary();
  const std::vector<std::string> words = pipeline_.source.split(sentence.text);
  std::vector<std::string> written;
  for (size_t i = 0; i < translation.size(); ++i) {
    const size_t from_end = sentence.encoded.line().size() - attended[i];  // A typed tag may be split otherwise.
    const bool replaces = translation[i] == vocabulary.unknown_id() && from_end > 0 && from_end <= words.size();
    written.push_back(replaces ? words[words.size() - from_end] : vocabulary.tokens()[translation[i]]);
  }
  return pipeline_.target.join(written);
}

}  // namespace nmt
