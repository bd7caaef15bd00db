#include "io/tmx_reader.h"

#include <fmt/ranges.h>

#include <tuple>

#include "base/error.h"
#include "io/inline_codes.h"
#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kMostLanguagesListed = 50;

// de matches de-at and the reverse, but de-at doesn't match de-ch.
bool is_variant(const std::string& a, const std::string& b) { return a.starts_with(b + "-") || b.starts_with(a + "-"); }

}  // namespace

TmxReader::TmxReader(const Path& path, const ReadOptions& options)
    : parser_(path),
      options_(options),
      source_(normal_language(options.source_language)),
      target_(normal_language(options.target_language)) {}

bool TmxReader::next_unit(TmxUnit& unit) {
  if (!parser_.next(unit)) return false;
  for (TmxSegment& segment : unit) {
    if (segment.language == kUnnamedLanguage && !options_.target_language.empty()) segment.language = target_;
    if (found_.size() < kMostLanguagesListed) found_.insert(segment.language.substr(0, 35));
  }
  return true;
}

void TmxReader::refuse_languages(const std::string& reason) {
  for (TmxUnit unit; next_unit(unit);) {
  }
  throw UserError(
      "'{}' {}. Set data.source_language and data.target_language (for init, --source_language and --target_language) "
      "to two of its languages: {}.",
      parser_.path().string(), reason, fmt::join(found_, ", "));
}

// Without settings, the source is the header's, and the target the only other language.
void TmxReader::guess_languages(const TmxUnit& unit) {
  if (source_.empty()) source_ = parser_.source_language();
  if (source_.empty() || source_ == "*all*") refuse_languages("doesn't say which language is the source");
  if (!options_.target_language.empty()) return;
  for (const TmxSegment& segment : unit) {
    if (segment.language == source_ || is_variant(segment.language, source_)) continue;
    if (target_.empty()) target_ = segment.language;
    if (without_region(segment.language) != without_region(target_)) refuse_languages("has more than two languages");
    if (without_region(target_) != without_region(source_)) target_ = without_region(target_);
  }
}

// An exact match wins. Of several segments in one language, the first counts.
const TmxSegment* TmxReader::segment_in(const std::string& language, const TmxUnit& unit, const TmxSegment* taken) {
  const TmxSegment* variant = nullptr;
  bool is_ambiguous = false;
  for (const TmxSegment& segment : unit) {
    if (&segment == taken) continue;
    if (segment.language == language) return &segment;
    if (!is_variant(segment.language, language)) continue;
    if (variant == nullptr) variant = &segment;
    is_ambiguous = is_ambiguous || variant->language != segment.language;
  }
  if (is_ambiguous) refuse_languages(fmt::format("has several kinds of '{}' side by side", language));
  return variant;
}

// zh-cn and zh-tw both match zh, but a model that learns both writes a mixture.
void TmxReader::require_one_script(const TmxSegment* segment, std::set<std::string>& earlier) {
  if (segment == nullptr || earlier.size() == kMostLanguagesListed || !earlier.insert(segment->language).second) return;
  const std::string script = script_of(segment->language);
  for (const std::string& other : earlier) {
    if (!script.empty() && !script_of(other).empty() && script_of(other) != script)
      refuse_languages(
          fmt::format("has '{}' and '{}', which are written in different scripts", other, segment->language));
  }
}

bool TmxReader::next(std::string& source, std::string& target) {
  TmxUnit unit;
  if (!next_unit(unit)) {
    if (found_.empty())
      throw UserError("'{}' holds no translation units. Export the translation memory again.", parser_.path().string());
    if (!had_pair_) refuse_languages(fmt::format("has no unit with both '{}' and '{}'", source_, target_));
    return false;
  }
  guess_languages(unit);
  const TmxSegment* from = segment_in(source_, unit);
  const TmxSegment* to = segment_in(target_, unit, from);
  require_one_script(from, sources_taken_);
  require_one_script(to, targets_taken_);
  had_pair_ = had_pair_ || (from != nullptr && to != nullptr);
  const TmxSegment none;
  std::tie(source, target) =
      as_lines(from != nullptr ? *from : none, to != nullptr ? *to : none, options_.placeholders);
  return true;
}

}  // namespace nmt
