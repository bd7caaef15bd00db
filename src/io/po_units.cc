#include "io/po_units.h"

#include "io/plural_forms.h"

namespace nmt {
namespace {

Omission omission_of_entry(const PoEntry& entry) {
  if (entry.is_obsolete) return Omission::kObsolete;
  if (entry.is_fuzzy) return Omission::kDraft;
  return entry.asks_for_credits() ? Omission::kKeyAsSource : Omission::kNone;
}

}  // namespace

void PoUnits::add_units(const PoEntry& entry, int64_t line) {
  const PoHeader& header = entries_.header();
  const auto add = [&](const std::string& source, int form) {
    const std::string translation = form < std::ssize(entry.translations) ? entry.translations[form] : "";
    ready_.push_back({.texts = {{header.source_language, source}, {header.target_language, translation}},
                      .omission = omission_of_entry(entry),
                      .line = line,
                      .context = entry.context.value_or("")});
  };
  if (!entry.plural_source) return add(entry.source, 0);
  const int singular_form = plural_form_for(1, header.plural_forms).value_or(0);
  // A language's only form, as Japanese has, translates the plural.
  const bool has_one_form = entry.translations.size() == 1 && singular_form == 0;
  const int plural_form = has_one_form ? 0 : plural_form_for(kTypicalPlural, header.plural_forms).value_or(1);
  if (singular_form != plural_form) add(entry.source, singular_form);
  add(*entry.plural_source, plural_form);
}

bool PoUnits::next(TranslationUnit& unit) {
  PoLines lines;
  for (PoEntry entry; ready_.empty() && entries_.next(entry, lines);) {
    if (entry.is_header()) continue;
    if (entry.fault.empty()) {
      add_units(entry, lines.first);
    } else {
      ready_.push_back({.omission = Omission::kDamaged, .line = lines.first, .fault = entry.fault});
    }
  }
  if (ready_.empty()) return false;
  unit = std::move(ready_.front());
  ready_.pop_front();
  return true;
}

}  // namespace nmt
