#include "terms/glossary.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/random.h"
#include "base/utf8.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

constexpr size_t kLongestKey = 6;
constexpr size_t kLongestWordLikeAbbreviation = 3;  // Such as IT, US and WHO.

uint64_t longer_key(uint64_t key, char32_t letter) { return mix64(key ^ without_umlaut(letter)); }

uint64_t key_of_entry(std::u32string_view folded) {
  const auto word = static_cast<size_t>(std::ranges::find_if_not(folded, is_word_letter) - folded.begin());
  const auto unspaced = static_cast<size_t>(std::ranges::find_if(folded, is_word_letter) - folded.begin());
  uint64_t key = 0;
  for (const char32_t letter :
       folded.substr(0, std::min(kLongestKey, word > 0 ? Inflection::fixed_letters(word) : unspaced)))
    key = longer_key(key, letter);
  return key;
}

// Of its first letter, or 0 if no word follows a space. Many phrases share their first word, and this tells them apart.
uint64_t key_of_second_word(std::u32string_view text) {
  const auto end = static_cast<size_t>(std::ranges::find_if_not(text, is_word_letter) - text.begin());
  return end > 0 && end + 1 < text.size() && text[end] == U' ' ? longer_key(0, text[end + 1]) : 0;
}

std::u32string folded_term(std::string_view term) {
  const std::u32string letters = FoldedText(term).letters;
  const size_t first = letters.find_first_not_of(U' ');
  return first == std::u32string::npos ? U"" : letters.substr(first, letters.find_last_not_of(U' ') + 1 - first);
}

// As in /user/local, file.txt and user@host, but not in header/footer.
bool is_in_a_path(std::string_view line, size_t begin, size_t end) {
  const auto is_letter = [&](size_t at) {
    return at < line.size() && std::isalnum(static_cast<uint8_t>(line[at])) != 0;
  };
  const auto is_small = [&](size_t at) { return at < line.size() && line[at] >= 'a' && line[at] <= 'z'; };
  const auto is_one_of = [&](size_t at, std::string_view signs) {
    return at < line.size() && signs.find(line[at]) != std::string_view::npos;
  };
  if (!is_letter(begin)) return false;
  return (is_one_of(end, ".@") && is_small(end + 1)) ||
         (is_one_of(begin - 1, ".@") && is_letter(begin - 2) && is_small(begin)) || is_one_of(begin - 1, "\\") ||
         is_one_of(end, "\\") ||
         (is_one_of(begin - 1, "/") && (is_one_of(end, "/") || !is_letter(begin - 2)) && is_small(begin));
}

// Any word may start with a capital or without, but a name such as LibreOffice is spelt in one way.
bool has_its_capitals(const FoldedText& term, const FoldedText& text, size_t start) {
  const size_t first = term.letters.find_first_not_of(U' ');
  for (size_t i = first, at = start; i < term.letters.size() && term.letters[i] == text.letters[at]; ++i, ++at) {
    if (i > first && is_word_letter(term.letters[i - 1]) && term.is_capital[i] != text.is_capital[at]) return false;
  }
  return true;
}

}  // namespace

Glossary::Glossary(std::span<const TextPair> entries, const std::string& source_language,
                   const std::string& target_language, std::vector<std::string> placeholders)
    : source_inflection_(source_language),
      target_inflection_(target_language),
      masker_(with_usual_kinds(std::move(placeholders))),
      tag_remover_(masker_) {
  std::unordered_map<std::string, size_t> places;
  for (const TextPair& pair : entries) {
    std::u32string folded = folded_term(pair.source);
    if (folded.empty() || folded_term(pair.target).empty()) continue;
    const auto [place, is_new] = places.try_emplace(pair.source, entries_.size());
    if (is_new) {
      by_start_[key_of_entry(folded)].push_back(static_cast<uint32_t>(entries_.size()));
      const bool needs_capitals = folded.size() <= kLongestWordLikeAbbreviation &&
                                  pair.source == utf8::to_upper(pair.source) &&
                                  pair.source != utf8::to_lower(pair.source);
      const uint64_t second_word = key_of_second_word(folded);
      entries_.push_back({pair.source, std::move(folded), {}, needs_capitals, second_word});
    }
    std::vector<std::string>& translations = entries_[place->second].translations;
    if (std::ranges::count(translations, pair.target) == 0) translations.push_back(pair.target);
  }
}

std::vector<Glossary::Hit> Glossary::all_hits(std::string_view line) const {
  const FoldedText text(line);
  const std::u32string& letters = text.letters;
  std::vector<Hit> hits;
  for (size_t start = 0; start < letters.size(); ++start) {
    if (start > 0 && is_word_letter(letters[start]) && is_word_letter(letters[start - 1])) continue;
    const uint64_t second_word = key_of_second_word(std::u32string_view(letters).substr(start));
    uint64_t key = 0;
    for (const char32_t letter : std::u32string_view(letters).substr(start, kLongestKey)) {
      const auto listed = by_start_.find(key = longer_key(key, letter));
      if (listed == by_start_.end()) continue;
      for (const uint32_t number : listed->second) {
        const Entry& entry = entries_[number];
        if (entry.second_word != 0 && entry.second_word != second_word) continue;
        const std::optional<size_t> end = source_inflection_.end_of(entry.folded, letters, start);
        if (!end) continue;
        const std::string_view written = line.substr(text.offsets[start], text.offsets[*end] - text.offsets[start]);
        const std::string_view abbreviation =
            line.substr(text.offsets[start],
                        text.offsets[start + std::min(entry.folded.size(), *end - start)] - text.offsets[start]);
        if (is_in_a_path(line, text.offsets[start], text.offsets[*end])) continue;
        if (entry.needs_capitals && abbreviation != utf8::to_upper(abbreviation)) continue;
        hits.push_back({text.offsets[start], text.offsets[*end], &entry,
                        letters.compare(start, *end - start, entry.folded) == 0,
                        static_cast<size_t>(std::ranges::mismatch(written, entry.source).in1 - written.begin())});
      }
    }
  }
  return hits;
}

std::vector<FoundTerm> Glossary::find(std::string_view line) const {
  std::vector<Hit> hits = all_hits(line);
  if (hits.empty()) return {};
  std::vector<bool> is_taken(line.size());
  const auto take = [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) is_taken[at] = true;
  };
  for (const Placeholder& each : masker_.find(line)) take(each.begin, each.end);
  for (const std::string_view token : bracketed_tokens_in(line))
    take(token.data() - line.data(), token.data() - line.data() + token.size());
  std::ranges::stable_sort(hits, std::greater<>(), [](const Hit& hit) {
    return std::tuple{hit.end - hit.begin, hit.is_uninflected, hit.entry->folded.size(), hit.same_bytes};
  });
  std::vector<FoundTerm> terms;
  for (const auto& [begin, end, entry, is_uninflected, same_bytes] : hits) {
    const auto first = is_taken.begin() + static_cast<int64_t>(begin);
    if (std::any_of(first, first + static_cast<int64_t>(end - begin), std::identity())) continue;
    take(begin, end);
    terms.push_back({begin, end, entry->source, entry->translations});
  }
  std::ranges::sort(terms, {}, &FoundTerm::begin);
  for (size_t i = 1; i < terms.size(); ++i)
    terms[i].follows_term = terms[i].begin == terms[i - 1].end + 1 && line[terms[i - 1].end] == ' ';
  return terms;
}

std::string Glossary::without_tags(const std::string& text) const {
  return tag_remover_.remove(utf8::replace_all(utf8::replace_all(text, "&lt;", "<"), "&amp;", "&"));
}

size_t Glossary::count_in(const FoundTerm& term, const FoldedText& translation) const {
  std::vector<std::pair<std::u32string, FoldedText>> forms;
  for (const std::string& each : term.translations) {
    const std::string plain = each.find_first_of("<{%&:.") != std::string::npos ? without_tags(each) : each;
    // One that is all placeholder can't be told from the line's own.
    if (forms.emplace_back(folded_term(plain), plain).first.empty()) return SIZE_MAX;
  }
  const bool is_in_capitals =
      std::ranges::all_of(std::views::iota(size_t{0}, translation.letters.size()), [&](size_t at) {
        return translation.is_capital[at] || u_islower(static_cast<UChar32>(translation.letters[at])) == 0;
      });
  size_t count = 0;
  for (size_t start = 0; start < translation.letters.size(); ++start) {
    for (const auto& [form, spelling] : forms) {
      const size_t skipped = term.follows_term && target_inflection_.has_compounds() ? start : 0;
      const auto end = target_inflection_.end_of(form, std::u32string_view(translation.letters).substr(skipped),
                                                 start - skipped, /*may_compound=*/true);
      if (!end || !(is_in_capitals || has_its_capitals(spelling, translation, start))) continue;
      const bool has_one_more_sign = form.ends_with(U'+') && translation.letters[skipped + *end] == U'+';  // C+++
      if (has_one_more_sign) continue;
      ++count;
      start = skipped + *end - 1;
      break;
    }
  }
  return count;
}

std::vector<size_t> Glossary::missing(std::span<const FoundTerm> terms, const std::string& translation) const {
  if (terms.empty()) return {};
  const FoldedText text(without_tags(translation));
  std::map<std::string_view, size_t> unclaimed;
  std::vector<size_t> places;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto [left, is_new] = unclaimed.try_emplace(terms[i].source);
    const auto is_joined = [&](const FoundTerm& each) { return each.follows_term && each.source == terms[i].source; };
    if (const auto joined = std::ranges::find_if(terms, is_joined); is_new)
      left->second = count_in(joined != terms.end() ? *joined : terms[i], text);
    left->second > 0 ? void(--left->second) : places.push_back(i);
  }
  return places;
}

TermScore score_terms(const Glossary& glossary, std::span<const std::string> sources,
                      std::span<const std::string> translations) {
  std::map<std::string, TermScore::Missed> counts;
  double found = 0;
  double missed = 0;
  for (size_t line = 0; line < sources.size(); ++line) {
    const std::vector<FoundTerm> terms = glossary.find(sources[line]);
    for (const FoundTerm& term : terms) {
      ++counts.try_emplace(term.source, TermScore::Missed{term.source, term.translations.front()}).first->second.found;
      ++found;
    }
    for (const size_t place : glossary.missing(terms, translations[line])) {
      ++counts[terms[place].source].missed;
      ++missed;
    }
  }
  TermScore score{found > 0 ? std::optional(100 * (found - missed) / found) : std::nullopt};
  for (const auto& [source, each] : counts) {
    if (each.missed > 0) score.missed.push_back(each);
  }
  std::ranges::stable_sort(score.missed, std::greater<>(), &TermScore::Missed::missed);
  return score;
}

}  // namespace nmt
