#include "terms/term_forms.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/utf8.h"
#include "io/languages.h"
#include "lexicon/words.h"

namespace nmt {
namespace {

constexpr size_t kShortestInflected = 3;
constexpr size_t kShortestPartOfCompound = 4;

// Rules have spaces between them. In each, an ending on the left may give way to any on the right.
// A stemmer would also join words that a glossary keeps apart, such as "general" and "generate".
const std::map<std::string, std::u32string_view> kEndings = {
    {"", U">s,es,n,en y>ies"},
    {"en",
     U">s,ed,ing s>ses x>xes z>zes ch>ches sh>shes o>oes y>ies,ied e>ed,ing f,fe>ves p>pped,pping t>tted,tting "
     U"g>gged,gging n>nned,nning"},
    {"de", U">e,en,er,ern,es,em,n,s,ns,nen,se,sen en>t,et,te,ten rn>rt,rte,rten ln>lt,lte,lten"},
    {"nl", U">s,en,n,e"},
    {"fr", U">s,x,e,es al>aux er>e,es,ez,ent,ons,é,ée,és,ées eur>rice,rices,euse,euses if>ive,ives"},
    {"es", U">s,es o>a,as z>ces ón>ones ar>a,an,e,ado,ada,ados,adas er,ir>e,en,a,ido,ida,idos,idas"},
    {"pt", U">s,es o>a,as ão>ões,ães l>is m>ns ar>a,am,e,ado,ada,ados,adas er,ir>e,em,a,ido,ida,idos,idas"},
    {"it", U"o>i,a,e a>e,i e>i co>chi ca>che io>i are>a,ano,ato,ata,ati,ate"},
    {"ru",
     U",а,я,о,е,ь,й>,а,я,у,ю,е,ы,и,ом,ем,ой,ей,ью,ов,ев,й,ам,ям,ами,ями,ах,ях ка>ок,ек ок,ек>ка,ку,ке,ком,ки,ков "
     U"ый,ий,ой,ая,ое>ый,ий,ой,ая,яя,ое,ее,ые,ие,ого,его,ому,ему,ым,им,ом,ем,ей,ую,юю,ых,их,ыми,ими"}};
const std::set<std::string> kWithLongEndings = {"et", "eu", "fi", "hu", "kk", "kn", "ko", "ml", "ta", "te", "tr"};
const std::set<std::string> kWithCompounds = {"",   "af", "da", "de", "et", "fi", "hu",
                                              "is", "nb", "nl", "nn", "no", "sv"};

std::vector<std::u32string> parts_of(std::u32string_view text, char32_t separator) {
  std::vector<std::u32string> parts(1);
  for (const char32_t letter : text) letter == separator ? void(parts.emplace_back()) : parts.back().push_back(letter);
  return parts;
}

// With the voicing marks of half-width katakana.
bool is_accent(char32_t letter) {
  return letter >= 0x300 && ((U_GET_GC_MASK(letter) & U_GC_M_MASK) != 0 || letter == U'ﾞ' || letter == U'ﾟ');
}

std::u32string without_umlauts(std::u32string_view word) {
  std::u32string plain(word);
  for (char32_t& letter : plain) letter = without_umlaut(letter);
  return plain;
}

size_t end_of_word(std::u32string_view text, size_t start) {
  return std::find_if_not(text.begin() + start, text.end(), is_word_letter) - text.begin();
}

}  // namespace

FoldedText::FoldedText(std::string_view text) {
  const auto add = [&](char32_t letter, size_t offset) {
    if (letter == U'\u00AD') return;  // A soft hyphen.
    if (utf8::is_space(letter) || letter == U'-' || letter == U'\u2010') letter = U' ';
    if (letter == U' ' && letters.ends_with(U' ')) return;
    const bool was_capital = u_isupper(static_cast<UChar32>(letter)) != 0;
    letter = letter == U'’' ? U'\'' : letter == U'İ' || letter == U'ı' ? U'i' : without_case(letter);
    letters.append(letter == U'ß' ? 2 : 1, letter == U'ß' ? U's' : letter);
    offsets.resize(letters.size(), static_cast<uint32_t>(offset));
    is_capital.resize(letters.size(), was_capital);
  };
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    const char32_t letter = utf8::next(text, end).value_or(U'\uFFFD');
    for (size_t ahead = end; ahead < text.size() && is_accent(utf8::next(text, ahead).value_or(0));) end = ahead;
    // NFKC would make letters of signs such as ™.
    if (end == start + 1 || (U_GET_GC_MASK(letter) & (U_GC_SO_MASK | U_GC_NO_MASK)) != 0) {
      add(letter, start);
      continue;
    }
    for (const char32_t each : utf8::decode(utf8::normalized(text.substr(start, end - start)))) add(each, start);
  }
  offsets.push_back(static_cast<uint32_t>(text.size()));
}

bool is_word_letter(char32_t letter) {
  if (letter < 0x80) return std::isalnum(static_cast<int>(letter)) != 0 || letter == U'_';
  return (U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK)) != 0 &&
         !is_written_without_spaces(letter);
}

Inflection::Inflection(const std::string& language) {
  const std::string code = language.empty() ? "" : canonical_language(language);
  is_unknown_ = code.empty();
  has_umlauts_ = code == "de";
  has_compounds_ = kWithCompounds.contains(code);
  longest_ending_ = kWithLongEndings.contains(code) ? 6 : 3;
  if (!kEndings.contains(code)) return;
  for (const std::u32string& rule : parts_of(kEndings.at(code), U' ')) {
    const std::vector<std::u32string> sides = parts_of(rule, U'>');
    rules_.push_back({parts_of(sides[0], U','), parts_of(sides[1], U',')});
  }
}

bool Inflection::follows_rule(std::u32string_view entry, std::u32string_view word) const {
  if (entry.size() < kShortestInflected) return false;
  for (const Rule& rule : rules_) {
    for (const std::u32string& dropped : rule.dropped) {
      if (entry.size() < dropped.size() + 2 || !entry.ends_with(dropped)) continue;
      const std::u32string_view stem = entry.substr(0, entry.size() - dropped.size());
      if (word.starts_with(stem) && std::ranges::count(rule.added, word.substr(stem.size())) > 0) return true;
    }
  }
  return false;
}

// For a language without rules. Up to two vowels may give way to the ending.
bool Inflection::has_short_ending(std::u32string_view entry, std::u32string_view word) const {
  constexpr std::u32string_view kVowels = U"aeiouyáéíóúýěäöăаеиоуыэюяіїєйьαεηιουωάέήίόύώσ";
  const bool is_hangul = entry.front() >= U'가' && entry.front() <= U'힣';  // Its letters are syllables.
  if (entry.size() < (is_hangul ? 2 : kShortestInflected + 1) || u_isdigit(static_cast<UChar32>(entry.back())) != 0)
    return false;
  for (int left = 2; left > 0 && entry.size() > kShortestInflected && kVowels.find(entry.back()) != kVowels.npos;
       --left)
    entry.remove_suffix(1);
  return word.starts_with(entry) && word.size() - entry.size() <= longest_ending_;
}

bool Inflection::is_form(std::u32string_view entry, std::u32string_view word) const {
  if (entry == word) return true;
  if (rules_.empty() || (is_unknown_ && entry.front() >= U'\u0370')) return has_short_ending(entry, word);
  if (follows_rule(entry, word)) return true;
  // A plural may gain an umlaut, but never loses one.
  return has_umlauts_ && word.size() > entry.size() && word.find_first_of(U"äöü") != word.npos &&
         follows_rule(entry, without_umlauts(word));
}

std::optional<size_t> Inflection::end_of(std::u32string_view term, std::u32string_view text, size_t start,
                                         bool may_compound) const {
  if (is_word_letter(term.front()) && start > 0 && is_word_letter(text[start - 1])) return std::nullopt;
  size_t at = start;
  while (!term.empty()) {
    if (at == text.size()) return std::nullopt;
    if (!is_word_letter(term.front())) {
      if (term.front() != text[at++]) return std::nullopt;
      term.remove_prefix(1);
      continue;
    }
    const std::u32string_view entry = term.substr(0, end_of_word(term, 0));
    const std::u32string_view word = text.substr(at, end_of_word(text, at) - at);
    term.remove_prefix(entry.size());
    const bool starts_compound = may_compound && has_compounds_ && term.empty() && word.starts_with(entry) &&
                                 std::min(entry.size(), word.size() - entry.size()) >= kShortestPartOfCompound;
    if (!starts_compound && !is_form(entry, word)) return std::nullopt;
    at += word.size();
  }
  return at;
}

}  // namespace nmt
