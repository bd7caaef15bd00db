#include "io/memory_reader.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "io/inline_codes.h"
#include "io/languages.h"
#include "io/one_line.h"
#include "io/po_units.h"
#include "io/xml_units.h"

namespace nmt {
namespace {

constexpr size_t kMostLanguagesListed = 50;
constexpr size_t kMostCodesInASegment = 1000;

std::unique_ptr<UnitSource> units_in(const Path& path) {
  if (format_of(path) == PairFormat::kPo) return std::make_unique<PoUnits>(path);
  return std::make_unique<XmlUnits>(path);
}

// de fits de-at and the reverse, but de-at doesn't fit de-ch.
bool fits_language(const std::string& a, const std::string& b) {
  return a == b || a.starts_with(b + "-") || b.starts_with(a + "-");
}

const MarkedText* exactly_in(const std::string& language, const TranslationUnit& unit) {
  const auto found = std::ranges::find(unit.texts, language, &MarkedText::language);
  return found != unit.texts.end() ? &*found : nullptr;
}

Omission omission_of_side(const MarkedText& side) {
  if (side.codes.size() > kMostCodesInASegment) return Omission::kTooManyCodes;
  if (!utf8::is_blank(side.text)) return Omission::kNone;
  return side.codes.empty() ? Omission::kUntranslated : Omission::kOnlyCodes;
}

// Such as the second of two segments that were merged.
bool is_void(const TranslationUnit& unit) {
  return !unit.texts.empty() && std::ranges::all_of(unit.texts, [](const MarkedText& each) {
    return each.codes.empty() && utf8::is_blank(each.text);
  });
}

}  // namespace

MemoryReader::MemoryReader(const Path& path, const ReadOptions& options)
    : path_(path),
      units_(units_in(path)),
      counts_(path),
      placeholders_(options.placeholders),
      keeps_breaks_(options.keeps_breaks),
      given_source_(normal_language(options.source_language)),
      given_target_(normal_language(options.target_language)),
      source_(given_source_),
      target_(given_target_) {}

// A side without a language is in the one of the user's two that the other side isn't in.
void MemoryReader::name_unnamed_languages(MarkedText& source, MarkedText& target) const {
  const auto is_only_in = [](const MarkedText& side, const std::string& language, const std::string& other) {
    return fits_language(side.language, language) && !fits_language(side.language, other);
  };
  const bool is_reversed =
      is_only_in(source, given_target_, given_source_) || is_only_in(target, given_source_, given_target_);
  const std::string& of_source = is_reversed ? target_ : source_;
  const std::string& of_target = is_reversed ? source_ : target_;
  if (source.language == kUnnamedLanguage) source.language = of_source.empty() ? units_->source_language() : of_source;
  if (target.language == kUnnamedLanguage && !of_target.empty()) target.language = of_target;
}

bool MemoryReader::next_unit(TranslationUnit& unit) {
  if (!units_->next(unit)) return false;
  if (unit.texts.size() == 2) name_unnamed_languages(unit.texts[0], unit.texts[1]);
  for (const MarkedText& text : unit.texts) {
    if (found_.size() < kMostLanguagesListed) found_.insert(text.language);
  }
  return true;
}

void MemoryReader::refuse_languages(const std::string& reason) {
  for (TranslationUnit unit; next_unit(unit);) continue;
  throw UserError(
      "'{}' {}. Set data.source_language and data.target_language (for init, --source_language and --target_language) "
      "to two of its languages: {}.",
      path_.string(), reason, fmt::join(found_, ", "));
}

// It is the unit's only language besides `known`. A variant of `known` counts only where there is no other.
void MemoryReader::guess_other_language(const TranslationUnit& unit, const std::string& known, std::string& other) {
  const bool has_only_variants =
      std::ranges::all_of(unit.texts, [&](const MarkedText& text) { return fits_language(text.language, known); });
  const MarkedText* own = other.empty() && has_only_variants ? exactly_in(known, unit) : nullptr;
  for (const MarkedText& text : unit.texts) {
    if (text.language == known || (own == nullptr && fits_language(text.language, known))) continue;
    if (other.empty()) other = text.language;
    if (without_region(text.language) != without_region(other)) refuse_languages("has more than two languages");
    if (without_region(other) != without_region(known)) other = without_region(other);
  }
}

// Without settings, the source is the file's, and the target the only other language.
void MemoryReader::guess_languages(const TranslationUnit& unit) {
  if (source_.empty() && !guesses_source_) {
    const std::string own = units_->source_language();
    const bool is_unsaid = own.empty() || own == "*all*";
    if (is_unsaid && target_.empty()) refuse_languages("doesn't say which language is the source");
    guesses_source_ = is_unsaid || (fits_language(own, target_) && unit.texts.size() == 2 &&
                                    !fits_language(unit.texts[0].language, unit.texts[1].language));
    // A header may say en-GB above units in en-US.
    const auto fits_own = [&](const MarkedText& text) { return fits_language(text.language, own); };
    const auto is_variant = [&](const MarkedText& text) {
      return without_region(text.language) == without_region(own);
    };
    const bool has_only_a_variant = std::ranges::none_of(unit.texts, fits_own) && unit.texts.size() == 2 &&
                                    std::ranges::count_if(unit.texts, is_variant) == 1;
    if (!guesses_source_) source_ = has_only_a_variant ? without_region(own) : own;
  }
  if (guesses_source_) guess_other_language(unit, target_, source_);
  if (given_target_.empty()) guess_other_language(unit, source_, target_);
}

// An exact match wins. Of several texts in one language, the first counts.
const MarkedText* MemoryReader::text_in(const std::string& language, const TranslationUnit& unit,
                                        const MarkedText* taken) {
  const MarkedText* variant = nullptr;
  bool is_ambiguous = false;
  for (const MarkedText& text : unit.texts) {
    if (&text == taken || language.empty()) continue;
    if (text.language == language) return &text;
    if (!fits_language(text.language, language)) continue;
    if (variant == nullptr) variant = &text;
    is_ambiguous = is_ambiguous || variant->language != text.language;
  }
  if (is_ambiguous) refuse_languages(fmt::format("has several kinds of '{}' side by side", language));
  if (variant != nullptr) return variant;
  const auto found = std::ranges::find_if(
      unit.texts, [&](const MarkedText& text) { return &text != taken && is_other_name(text.language, language); });
  return found != unit.texts.end() ? &*found : nullptr;
}

// Such as zh-tw for zh-hant. ICU is too slow to be asked for each unit.
bool MemoryReader::is_other_name(const std::string& code, const std::string& language) {
  if (other_names_.size() > kMostLanguagesListed * kMostLanguagesListed) other_names_.clear();
  const auto [entry, is_new] = other_names_.try_emplace({code, language});
  if (is_new) entry->second = may_be_same_language(code, language);
  return entry->second;
}

// From de to de-ch, a text in de-ch is the target, though it would also fit the source.
std::pair<const MarkedText*, const MarkedText*> MemoryReader::sides_of(const TranslationUnit& unit) {
  const MarkedText* source = text_in(source_, unit, source_ != target_ ? exactly_in(target_, unit) : nullptr);
  return {source, text_in(target_, unit, source)};
}

// zh-cn and zh-tw both match zh, but a model that learns both writes a mixture.
void MemoryReader::require_one_script(const MarkedText& text, std::set<std::string>& earlier) {
  if (earlier.size() == kMostLanguagesListed || !earlier.insert(text.language).second) return;
  const std::string script = script_of(text.language);
  for (const std::string& other : earlier) {
    if (!script.empty() && !script_of(other).empty() && script_of(other) != script)
      refuse_languages(fmt::format("has '{}' and '{}', which are written in different scripts", other, text.language));
  }
}

Omission MemoryReader::take_pair(const TranslationUnit& unit, TextPair& pair) {
  // A target that is still missing may also lack its language.
  if (unit.texts.size() == 2 && unit.texts[1].language == kUnnamedLanguage && utf8::is_blank(unit.texts[1].text))
    return omission_of_side(unit.texts[1]);
  guess_languages(unit);
  const auto [source, target] = sides_of(unit);
  if (source == nullptr || target == nullptr) return Omission::kOtherLanguages;
  for (const MarkedText* side : {target, source}) {
    if (omission_of_side(*side) != Omission::kNone) return omission_of_side(*side);
  }
  require_one_script(*source, sources_taken_);
  require_one_script(*target, targets_taken_);
  pair = as_text(*source, *target, placeholders_);
  if (!keeps_breaks_) pair = {on_one_line(pair.source), on_one_line(pair.target)};
  return Omission::kNone;
}

bool MemoryReader::next(TextPair& pair) {
  for (TranslationUnit unit; next_unit(unit);) {
    if (is_void(unit)) continue;
    if (unit.omission == Omission::kNone) unit.omission = take_pair(unit, pair);
    counts_.add(unit);
    line_ = unit.line;
    context_ = unit.context;
    if (unit.omission == Omission::kNone) return true;
  }
  if (counts_.of(Omission::kNone) == 0 && counts_.of(Omission::kOtherLanguages) > 0) {
    refuse_languages(source_.empty() || target_.empty()
                         ? fmt::format("has no unit with '{}' and another language", source_ + target_)
                         : fmt::format("has no unit with both '{}' and '{}'", source_, target_));
  }
  counts_.report();
  return false;
}

std::pair<std::string, std::string> MemoryReader::languages() const {
  const auto named = [](const std::string& code) { return code == kUnnamedLanguage ? "" : code; };
  return shortest_codes(named(source_), named(target_));
}

}  // namespace nmt
