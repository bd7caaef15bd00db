#include "matches/translation_memory.h"

#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>

#include "base/parallel.h"
#include "base/random.h"
#include "base/utf8.h"
#include "io/one_line.h"
#include "matches/negation.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

enum class Spelling : uint8_t { kRaw, kMasked, kUntagged, kWithBreaks };

uint64_t key_of_text(std::string_view text, Spelling spelling) {
  return hash_bytes(utf8::trim(text), static_cast<uint64_t>(spelling));
}

uint64_t key_in_context(uint64_t key, std::string_view context) { return hash_bytes(context, key); }

uint64_t key_of_words(const MatchWords& words) {
  uint64_t key = 0;
  for (const uint32_t word : words) key = derive_key(key, word);
  return key;
}

// Empty unless it has placeholders, and all are paired tags. Any other stands for text.
std::string without_paired_tags(const MaskedLine& line) {
  if (line.placeholders.empty() || !std::ranges::all_of(line.placeholders, &Placeholder::is_paired)) return "";
  std::string text = line.original;
  for (const Placeholder& each : line.placeholders | std::views::reverse) text.erase(each.begin, each.end - each.begin);
  return text;
}

std::multiset<std::string_view> tokens_in(const std::string& masked) {
  const std::vector<std::string_view> tokens = bracketed_tokens_in(masked);
  return {tokens.begin(), tokens.end()};
}

std::multiset<std::string_view> placeholders_in(const std::string& text, const Masker& masker) {
  std::multiset<std::string_view> all;
  for (const Placeholder& each : masker.find(text)) all.insert(each.in(text));
  return all;
}

// Such as %s and {}, which take their values in the order in which they stand.
bool is_positional(std::string_view variable) {
  return variable == "{}" || variable.starts_with("{:") ||
         (variable.starts_with('%') && variable.find_first_of("$({") == std::string_view::npos &&
          !variable.ends_with('%') && std::isdigit(static_cast<uint8_t>(variable.back())) == 0);
}

// Whether the masked `translation` of `source` is a valid message with the variables of `line` too.
bool fits_variables_of(const MaskedLine& line, const MaskedLine& source, const std::string& translation) {
  const bool has_escapes = std::ranges::any_of(
      std::array{"%", "{{", "}}", "''"}, [&](const char* sign) { return translation.find(sign) != std::string::npos; });
  size_t last = 0;
  for (size_t i = 0; i < std::min(line.placeholders.size(), source.placeholders.size()); ++i) {
    const std::string_view variable = line.placeholders[i].in(line.original);
    if (has_escapes && variable.front() != source.placeholders[i].in(source.original).front()) return false;
    if (!is_positional(variable)) continue;
    const size_t place = translation.find(line.placeholders[i].token.text());
    if (place < std::exchange(last, place)) return false;
  }
  return true;
}

// Without the line breaks and spaces at its ends.
std::string inner_lines(const std::string& text) {
  return boost::algorithm::trim_copy_if(text, boost::is_any_of(" \t\r\n"));
}

// A source with tabs alone may be a line of a text file, and then its translation must be one line too.
bool keeps_its_layout(const TextPair& unit) {
  const auto has = [](const std::string& text, char sign) {
    return text.find(sign) != std::string::npos && inner_lines(text).find(sign) != std::string::npos;
  };
  return has(unit.source, '\n') || (has(unit.source, '\t') && !has(unit.target, '\n'));
}

// A translator may have put a code where the source has none.
std::string without_codes_but_of(std::string_view line, std::string translation) {
  static const Masker kCodes({"markup"});
  const std::vector<Placeholder> found = kCodes.find(translation);
  for (const Placeholder& each : found | std::views::reverse) {
    if (each.pattern != 0 || line.find(each.in(translation)) != std::string_view::npos) continue;
    const bool parts_words =
        !each.is_paired() && each.begin > 0 && each.end < translation.size() && translation[each.begin - 1] != ' ' &&
        std::ispunct(static_cast<uint8_t>(translation[each.end])) == 0 && translation[each.end] != ' ';
    translation.replace(each.begin, each.end - each.begin, parts_words ? " " : "");
  }
  return translation;
}

}  // namespace

std::string with_variables_of(std::string_view line, const TextPair& match) {
  static const Masker kUsual(with_usual_kinds({}));
  const auto variables_in = [](std::string_view text) {
    std::vector<std::string_view> variables;
    for (const Placeholder& each : kUsual.find(text)) {
      if (each.pattern > 0) variables.push_back(each.in(text));
    }
    return variables;
  };
  const std::vector<std::string_view> old = variables_in(match.target);
  if (old.empty()) return match.target;
  const std::vector<std::string_view> ours = variables_in(line);
  const std::vector<std::string_view> theirs = variables_in(match.source);
  std::string translation = match.target;
  for (const std::string_view each : old | std::views::reverse) {
    if (std::ranges::count(ours, each) > 0) continue;
    const auto place = static_cast<size_t>(std::ranges::find(theirs, each) - theirs.begin());
    translation.replace(each.data() - match.target.data(), each.size(),
                        place < std::min(theirs.size(), ours.size()) ? ours[place] : "");
  }
  return translation;
}

TextPair without_accelerator(TextPair match, std::string_view line) {
  for (const char sign : {'_', '&', '~'}) {
    const size_t place = match.target.find(sign);
    const bool is_once_on_each_side =
        std::ranges::count(match.source, sign) == 1 && std::ranges::count(match.target, sign) == 1;
    if (is_once_on_each_side && line.find(sign) == std::string_view::npos && match.target[place + 1] != ' ' &&
        match.target.find(';', place) == std::string::npos)
      match.target.erase(place, 1);
  }
  return match;
}

TranslationMemory::TranslationMemory(std::vector<TextPair> units, const Options& options, const Contexts& contexts)
    : masker_(with_usual_kinds(options.placeholders)) {
  std::unordered_set<uint64_t> held_out;
  for (const std::string& source : options.held_out)
    held_out.insert(key_of_words(words_to_match(masker_.mask(source).text)));

  std::vector<MatchWords> words(units.size());
  std::vector<std::array<uint64_t, 2>> keys(units.size());  // Masked and untagged; 0 where that adds nothing.
  std::vector<std::unique_ptr<TextPair>> written(units.size());
  parallel_for(units.size(), options.threads, [&](size_t i) {
    if (keeps_its_layout(units[i]))
      written[i] = std::make_unique<TextPair>(inner_lines(units[i].source), inner_lines(units[i].target));
    units[i] = {on_one_line(units[i].source), on_one_line(units[i].target)};
    const MaskedLine line = masker_.mask(units[i].source);
    words[i] = words_to_match(line.text);
    const std::string untagged = without_paired_tags(line);
    keys[i] = {line.placeholders.empty() ? 0 : key_of_text(line.text, Spelling::kMasked),
               untagged.empty() ? 0 : key_of_text(untagged, Spelling::kUntagged)};
  });

  std::vector<MatchWords> kept_words;
  std::vector<bool> has_context;
  by_text_.reserve(2 * units.size());
  for (size_t i = 0; i < units.size(); ++i) {
    if (held_out.contains(key_of_words(words[i]))) continue;
    const auto place = static_cast<uint32_t>(units_.size());
    const auto context = contexts.find(i);
    has_context.push_back(context != contexts.end());
    for (const uint64_t key : {key_of_text(units[i].source, Spelling::kRaw), keys[i][0], keys[i][1],
                               written[i] ? key_of_text(written[i]->source, Spelling::kWithBreaks) : 0}) {
      if (key == 0) continue;
      if (has_context[place]) by_text_[key_in_context(key, context->second)] = place;
      uint32_t& taken = by_text_.try_emplace(key, place).first->second;
      if (has_context[taken] || !has_context[place]) taken = place;
    }
    if (written[i]) with_breaks_[place] = std::move(written[i]->target);
    units_.push_back(std::move(units[i]));
    kept_words.push_back(std::move(words[i]));
  }
  held_out_units_ = units.size() - units_.size();
  if (options.finds_close_matches) index_.emplace(std::move(kept_words));
}

std::optional<std::string> TranslationMemory::exact_translation(const MaskedLine& line,
                                                                std::string_view context) const {
  const auto unit_with = [&](const std::string& text, Spelling spelling) {
    const uint64_t key = key_of_text(text, spelling);
    auto found = context.empty() ? by_text_.end() : by_text_.find(key_in_context(key, context));
    if (found == by_text_.end()) found = by_text_.find(key);
    return found != by_text_.end() ? &units_[found->second] : nullptr;
  };
  const auto in_place_of_line = [&](const std::string& translation) {
    const std::string_view core = utf8::trim(line.original);
    return std::string(line.original)
        .replace(core.data() - line.original.data(), core.size(),
                 utf8::trim(without_codes_but_of(line.original, translation)));
  };
  if (const TextPair* same = unit_with(line.original, Spelling::kRaw)) return in_place_of_line(same->target);
  if (const TextPair* same = unit_with(line.original, Spelling::kWithBreaks))
    return in_place_of_line(with_breaks_.at(static_cast<uint32_t>(same - units_.data())));
  if (!utf8::has_letters(line.text)) return std::nullopt;  // Without words, a line is like too many.
  const TextPair* like = unit_with(line.text, line.placeholders.empty() ? Spelling::kUntagged : Spelling::kMasked);
  if (like == nullptr) return std::nullopt;
  const TextPair masked = masker_.mask(*like);
  // A translation with other placeholders than its source doesn't say where the new ones go.
  if (tokens_in(masked.source) != tokens_in(masked.target)) return std::nullopt;
  // Nor what they become, if it has %2$s for %s, or <Datei> for <file>.
  if (!line.placeholders.empty() && placeholders_in(like->source, masker_) != placeholders_in(like->target, masker_))
    return std::nullopt;
  if (!fits_variables_of(line, masker_.mask(like->source), masked.target)) return std::nullopt;
  return masker_.unmask(line, masked.target);
}

TranslationMemory::Found TranslationMemory::find(std::string_view line, std::string_view context) const {
  if (utf8::is_blank(line)) return {};
  const MaskedLine masked = masker_.mask(line);
  if (auto exact = exact_translation(masked, context)) return {.exact = std::move(exact), .closeness = 1};
  if (!index_) return {};
  // A model follows a close match so faithfully that it would say the opposite of the line.
  const int negations = count_negations(masked.text);
  const auto agrees = [&](uint32_t unit) {
    return count_negations(masker_.mask(units_[unit].source).text) == negations;
  };
  const std::optional<Match> match = index_->closest(words_to_match(masked.text), agrees, kLeastClosenessToUse);
  if (!match) return {};
  return {.close = &units_[match->unit], .closeness = match->closeness};
}

}  // namespace nmt
