#include "io/xliff_states.h"

#include <algorithm>

#include "base/utf8.h"

namespace nmt {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Tools put x- before values of their own.
std::string_view without_x(std::string_view value) { return value.substr(value.starts_with("x-") ? 2 : 0); }

// approved="no" is the default, and only says that nobody has reviewed the translation.
Omission by_standard_state(std::string_view state, std::string_view qualifier) {
  using enum Omission;
  state = without_x(state);
  qualifier = without_x(qualifier);
  if (state.starts_with("rejected") || qualifier.starts_with("rejected")) return kRejected;
  if (is_one_of(state, {"new", "initial", "needs-translation", "untranslated", "not-translated"})) return kUntranslated;
  if (state.starts_with("needs-") || is_one_of(state, {"draft", "fuzzy"})) return kDraft;
  if (is_one_of(state, {"translated", "reviewed", "final", "signed-off"})) return kNone;
  const bool is_suggested = qualifier.starts_with("fuzzy") || qualifier.ends_with("-suggestion");
  return is_suggested || qualifier == "leveraged-mt" ? kDraft : kNone;
}

// Without a confirmation level, Trados shows a segment as not translated.
Omission by_trados_level(std::string_view level) {
  using enum Omission;
  if (level.empty() || level == "Unspecified") return kUntranslated;
  if (level.starts_with("Rejected")) return kRejected;
  return level == "Draft" ? kDraft : kNone;
}

Omission by_memoq_status(std::string_view status) {
  using enum Omission;
  if (status == "NotStarted") return kUntranslated;
  if (status == "Rejected") return kRejected;
  return is_one_of(status, {"PartiallyEdited", "PreTranslated", "MachineTranslated", "AssembledFromFragments"}) ? kDraft
                                                                                                                : kNone;
}

// Phrase gives the step of the workflow in which a segment was confirmed.
Omission by_phrase_step(std::string_view step) {
  return is_one_of(step, {"0", "false"}) ? Omission::kDraft : Omission::kNone;
}

Omission by_worldserver_status(const XmlNode& unit) {
  using enum Omission;
  const XmlNode* metadata = unit.extension_child("segment-metadata");
  const XmlNode* status = metadata != nullptr ? metadata->child("status") : nullptr;
  if (status == nullptr) return kNone;
  const std::string_view progress = status->attribute("translation_status");
  if (progress == "rejected") return kRejected;
  const bool is_raw = progress.empty() && status->attribute("translation_type") == "machine_translation";
  return is_raw || progress == "pending" ? kDraft : kNone;
}

Omission omission_of_trans_unit(const XmlNode& unit) {
  const XmlNode* target = unit.child("target");
  if (target == nullptr) return Omission::kUntranslated;
  for (const Omission omission :
       {by_standard_state(target->attribute("state"), target->attribute("state-qualifier")),
        by_standard_state(unit.attribute("state"), ""), by_memoq_status(unit.extension("status")),
        by_phrase_step(unit.extension("confirmed")), by_worldserver_status(unit)}) {
    if (omission != Omission::kNone) return omission;
  }
  return target->attribute("equiv-trans") == "no" ? Omission::kUnaligned : Omission::kNone;
}

// Trados calls the halves of a split segment "5 a" and "5 b", and may escape that space.
std::string trados_segment_id(std::string_view id) { return utf8::replace_all(id, "_x0020_", " "); }

}  // namespace

// A segment without a state counts as translated, since many tools never write one.
Omission omission_of_segment(const XmlNode& segment) { return by_standard_state(segment.attribute("state"), ""); }

const XmlNode* trados_definition(const XmlNode& unit, std::string_view mid) {
  const XmlNode* definitions = unit.extension_child("seg-defs");
  if (definitions == nullptr) return nullptr;
  const auto found = std::ranges::find_if(definitions->children, [id = trados_segment_id(mid)](const XmlNode& each) {
    return each.name == "seg" && trados_segment_id(each.attribute("id")) == id;
  });
  return found != definitions->children.end() ? &*found : nullptr;
}

bool is_locked_or_confirmed(const XmlNode& holder, std::string_view mid) {
  const auto is_set = [](std::string_view value) { return is_one_of(value, {"true", "yes", "1", "locked"}); };
  const auto is_done = [](const XmlNode* element) {
    return element != nullptr &&
           is_one_of(element->attribute("state"), {"translated", "reviewed", "final", "signed-off"});
  };
  if (const XmlNode* trados = trados_definition(holder, mid))
    return is_set(trados->attribute("locked")) || by_trados_level(trados->attribute("conf")) == Omission::kNone;
  const XmlNode* metadata = holder.extension_child("segment-metadata");
  const XmlNode* worldserver = metadata != nullptr ? metadata->child("status") : nullptr;
  return is_done(&holder) || is_done(holder.child("target")) || is_set(holder.attribute("approved")) ||
         is_set(holder.extension("locked")) || is_set(holder.extension("confirmed")) ||
         (worldserver != nullptr && is_set(worldserver->attribute("lock_status")));
}

TransUnitStates::TransUnitStates(const XmlNode& unit) : of_unit_(omission_of_trans_unit(unit)) {
  const XmlNode* definitions = unit.extension_child("seg-defs");
  if (definitions == nullptr) return;
  for (const XmlNode& segment : definitions->children) {
    if (segment.name == "seg")
      by_segment_[trados_segment_id(segment.attribute("id"))] = by_trados_level(segment.attribute("conf"));
  }
}

Omission TransUnitStates::of_segment(std::string_view mid) const {
  const auto found = by_segment_.find(trados_segment_id(mid));
  return found != by_segment_.end() ? found->second : of_unit_;
}

Omission TransUnitStates::of_whole() const {
  for (const auto& [id, omission] : by_segment_) {
    if (omission != Omission::kNone) return omission;
  }
  return by_segment_.empty() ? of_unit_ : Omission::kNone;
}

}  // namespace nmt
