#include "io/omission_counts.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace nmt {
namespace {

// More damaged units than this are a fault of the whole file, if they are also over a tenth of its units.
constexpr int64_t kFewDamagedUnits = 10;
constexpr int64_t kDamagedUnitsToStopEarly = 1000;

const char* words_for(Omission omission) {
  using enum Omission;
  static const std::map<Omission, const char*> kWords = {{kUntranslated, "untranslated"},
                                                         {kDraft, "marked as draft, fuzzy or unconfirmed"},
                                                         {kRejected, "rejected"},
                                                         {kNotForTranslation, "not for translation"},
                                                         {kObsolete, "obsolete"},
                                                         {kOnlyCodes, "with only codes on one side"},
                                                         {kKeyAsSource, "with a key in place of the source"},
                                                         {kUnaligned, "with sides that are not aligned"},
                                                         {kOtherLanguages, "without both languages"},
                                                         {kTooManyCodes, "with over 1,000 codes"},
                                                         {kDamaged, "unreadable"}};
  return kWords.at(omission);
}

}  // namespace

void OmissionCounts::add(const TranslationUnit& unit) {
  ++units_;
  ++counts_[unit.omission];
  if (unit.omission != Omission::kDamaged) return;
  if (first_fault_.empty()) first_fault_ = fmt::format("line {}: {}", unit.line, unit.fault);
  refuse_damage_from(kDamagedUnitsToStopEarly);
}

void OmissionCounts::refuse_damage_from(int64_t fewest) const {
  const int64_t damaged = of(Omission::kDamaged);
  if (damaged < fewest || damaged * 10 <= units_) return;
  throw UserError(
      "'{}', {}. {} of {} can't be read. Check that the file has the encoding that it declares, or export it again.",
      file_.string(), first_fault_, format_count(damaged), count_of(units_, "unit"));
}

std::string OmissionCounts::reasons() const {
  std::vector<std::string> reasons;
  for (const auto& [omission, count] : counts_) {
    if (omission != Omission::kNone) reasons.push_back(fmt::format("{} {}", format_count(count), words_for(omission)));
  }
  return fmt::format("{}", fmt::join(reasons, "; "));
}

void OmissionCounts::report() const {
  const std::string file = file_.string();
  const int64_t pairs = of(Omission::kNone);
  refuse_damage_from(pairs == 0 ? 1 : kFewDamagedUnits + 1);
  if (units_ == 0) throw UserError("'{}' holds no translation units. Export it again.", file);
  if (pairs == 0) {
    throw UserError(
        "'{}' has no finished translation. Of its segments, these were left out: {}. Translate and confirm them in "
        "the tool that wrote the file, and export it again.",
        file, reasons());
  }
  if (pairs < units_) {
    log::note_once(
        fmt::format("of the {} in '{}', these are left out: {}.", count_of(units_, "segment"), file, reasons()));
  }
  if (!first_fault_.empty()) {
    log::warning_once(fmt::format(
        "'{}', {}. That unit is left out, like any other that can't be read. Mend it to use it.", file, first_fault_));
  }
}

}  // namespace nmt
