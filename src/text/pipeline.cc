#include "text/pipeline.h"

#include "base/utf8.h"
#include "text/plain_marks.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

TokenIds joined(std::initializer_list<TokenSpan> parts) {
  TokenIds ids;
  for (const TokenSpan part : parts) ids.insert(ids.end(), part.begin(), part.end());
  return ids;
}

}  // namespace

TokenIds EncodedLine::with_text(TokenSpan other) const {
  return joined({before_text(), other, TokenSpan(ids).subspan(text_end)});
}

EncodedPair TextPipeline::encode(const TextPair& pair, const Prefixes& prefixes, Purpose purpose) const {
  TextPair masked = mask(pair, purpose);
  return {encode_masked(Side::kSource, masked.source, prefixes.source, purpose),
          encode_masked(Side::kTarget, masked.target, prefixes.target, purpose), std::move(masked)};
}

// Masking would move the space between a tag and an opening placeholder, so that the tag were no longer a word.
TextPipeline::TaggedLine TextPipeline::take_tags(Side side, std::string_view line) const {
  TaggedLine tagged{"", line};
  for (std::string tag = first_word(line); is_tag(tokenizer(side), tag); tag = first_word(tagged.text)) {
    const std::string_view rest = tagged.text.substr(tagged.text.find(tag) + tag.size());
    if (utf8::is_blank(rest) || !masker.find(tag).empty()) break;
    tagged = {tagged.tags + tag + " ", rest.substr(rest.find_first_not_of(" \t"))};
  }
  return tagged;
}

TextPair TextPipeline::mask(const TextPair& pair, Purpose purpose) const {
  if (!masker.is_on() || has_old_rules(purpose)) return masker.mask(pair);
  const TaggedLine of_source = take_tags(Side::kSource, pair.source);
  const TaggedLine of_target = take_tags(Side::kTarget, pair.target);
  const TextPair masked = masker.mask(TextPair{std::string(of_source.text), std::string(of_target.text)});
  return {of_source.tags + masked.source, of_target.tags + masked.target};
}

EncodedLine TextPipeline::encode_masked(Side side, std::string_view line, const std::string& prefix,
                                        Purpose purpose) const {
  const Tokenizer& own = tokenizer(side);
  const bool may_cut = purpose == Purpose::kInference;
  const std::string_view kept = may_cut ? line.substr(0, kMostInputBytes) : line;
  TokenIds words = split(own, kept);
  if (!has_old_rules(purpose) && std::ranges::count(words, own.vocabulary().unknown_id()) > 0)
    words = split(own, with_plain_marks(own, kept));
  if (words.empty()) return {};

  const bool has_prefix =
      !prefix.empty() && (has_old_rules(purpose) || !takes_place_of_prefix(own, first_word(line), prefix));
  const TokenIds start = has_prefix ? encode_prefix(side, prefix) : TokenIds();
  TokenIds ids = joined({TokenSpan(&kBosId, controls(side).start ? 1 : 0), start, words});
  const size_t most = may_cut ? kMostInputTokens - (controls(side).end ? 1 : 0) : SIZE_MAX;
  const bool is_cut = ids.size() > most || kept.size() < line.size();
  ids.resize(std::min(ids.size(), most));
  if (controls(side).end) ids.push_back(kEosId);
  EncodedLine encoded = locate(side, std::move(ids), start);
  encoded.is_cut = is_cut;
  return encoded;
}

TokenIds TextPipeline::encode_prefix(Side side, const std::string& prefix) const {
  const Tokenizer& own = tokenizer(side);
  return own.rules() == nullptr && own.has_whole(prefix) ? TokenIds{own.vocabulary().id(prefix)} : split(own, prefix);
}

EncodedLine TextPipeline::locate(Side side, TokenIds ids, TokenSpan prefix) const {
  const Tokenizer& own = tokenizer(side);
  const auto is_typed_tag = [&](TokenId id) {
    const std::string& token = own.vocabulary().tokens()[id];
    return is_tag(own, token) && !NumberedToken::parse(token);
  };
  const auto end = ids.end() - (controls(side).end ? 1 : 0);
  auto line = ids.begin() + (controls(side).start ? 1 : 0);
  if (std::ranges::mismatch(prefix, TokenSpan(line, end)).in1 == prefix.end()) line += std::ssize(prefix);
  const auto place_of = [first = ids.begin()](auto at) { return static_cast<size_t>(at - first); };
  EncodedLine located{{}, place_of(line), place_of(std::find_if_not(line, end, is_typed_tag)), place_of(end)};
  located.ids = std::move(ids);
  return located;
}

TokenIds TextPipeline::resample(Side side, TokenSpan ids, const SubwordSampling& sampling) const {
  const Tokenizer& own = tokenizer(side);
  const auto end = ids.end() - (controls(side).end ? 1 : 0);
  const auto text = std::find_if_not(ids.begin() + (controls(side).start ? 1 : 0), end,
                                     [&](TokenId id) { return is_tag(own, own.vocabulary().tokens()[id]); });
  const TokenIds sampled = own.resample({text, end}, sampling);
  return joined({{ids.begin(), text}, sampled.empty() ? TokenSpan(text, end) : sampled, {end, ids.end()}});
}

bool TextPipeline::is_tag(const Tokenizer& side, const std::string& word) const {
  if (side.rules() != nullptr) return side.is_added_token(word);
  const bool looks_like_one = side.opennmt() == nullptr && is_shaped_like_tag(word);  // That has its own placeholders.
  return (prefix_tokens.contains(word) || looks_like_one) && side.has_whole(word);
}

bool TextPipeline::takes_place_of_prefix(const Tokenizer& side, const std::string& typed,
                                         const std::string& prefix) const {
  return is_shaped_like_tag(typed) && side.has_whole(typed) &&
         (typed == prefix || (prefix_tokens.contains(typed) && prefix_tokens.contains(prefix)) ||
          (is_language_tag(typed) && is_language_tag(prefix)));
}

TokenIds TextPipeline::split(const Tokenizer& side, std::string_view line) const {
  TokenIds tags;
  for (std::string word = first_word(line); is_tag(side, word); word = first_word(line)) {
    tags.push_back(side.vocabulary().id(word));
    line = utf8::trim(utf8::trim(line).substr(word.size()));
  }
  return tags.empty() ? side.encode(line) : joined({tags, side.encode(line)});
}

bool TextPipeline::takes_raw_text() const {
  return std::ranges::all_of(kSides, [&](Side side) {
    const opennmt::Description* const opennmt = tokenizer(side).opennmt();
    return opennmt != nullptr ? opennmt->options.value("mode", "") != "space"
                              : !tokenizer(side).subword_model().empty();
  });
}

bool TextPipeline::has_numbered_tokens() const {
  return std::ranges::all_of(NumberedToken::all(), [&](const NumberedToken& token) {
    return source.has_piece(token.text()) && target.has_piece(token.text());
  });
}

void TextPipeline::take_newest_rules() {
  rules = TextRules::kNewest;
  set_placeholders(masker.kinds());
}

void TextPipeline::add_prefix_tokens(const TextConfig& data) {
  for (const auto& [side, tokenizer] : {std::pair{&Prefixes::source, &source}, {&Prefixes::target, &target}}) {
    for (const std::string& word : prefix_words(data, side)) {
      if (tokenizer->vocabulary().has(word)) prefix_tokens.insert(word);
    }
  }
}

std::vector<std::string> TextPipeline::missing_tokens(const TextConfig& data) const {
  std::set<std::string> known(protected_tokens.begin(), protected_tokens.end());
  std::ranges::copy_if(prefix_tokens, std::inserter(known, known.end()),
                       [&](const std::string& word) { return source.has_whole(word) || target.has_whole(word); });
  std::vector<std::string> tokens = find_protected_tokens(data, /*reads_text=*/!has_opennmt());
  std::erase_if(tokens, [&](const std::string& token) {
    const bool is_a_word = !has_subwords() && (source.vocabulary().has(token) || target.vocabulary().has(token));
    return known.contains(token) || (is_a_word && token.starts_with(opennmt::kOpening));
  });
  return tokens;
}

std::vector<std::string> TextPipeline::inline_tokens() const {
  std::vector<std::string> tokens = protected_tokens;
  std::erase_if(tokens,
                [&](const std::string& token) { return prefix_tokens.contains(token) || is_language_tag(token); });
  return tokens;
}

}  // namespace nmt
