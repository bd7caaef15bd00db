#include "io/xliff_segments.h"

#include <algorithm>

#include "base/utf8.h"
#include "io/xliff_content.h"
#include "io/xliff_states.h"

namespace nmt {
namespace {

using SegmentMarks = std::vector<const XmlNode*>;

void collect_segment_marks(const XmlNode& element, SegmentMarks& marks) {
  for (const XmlNode& child : element.children) {
    if (child.name == "mrk" && child.attribute("mtype") == "seg") {
      marks.push_back(&child);
    } else if (child.name != "sub" && !is_deletion(child)) {
      collect_segment_marks(child, marks);
    }
  }
}

SegmentMarks segment_marks_in(const XmlNode* element) {
  SegmentMarks marks;
  if (element != nullptr) collect_segment_marks(*element, marks);
  return marks;
}

bool holds_text(const XmlNode* element) { return !utf8::is_blank(xliff_content(*element, {}).text); }

// By their mid, and among those with the same one by their order. Empty if a target's text belongs to no source.
std::vector<XliffSegment> match_marks(const SegmentMarks& sources, const SegmentMarks& targets,
                                      const TransUnitStates& states) {
  std::multimap<std::string_view, const XmlNode*> unmatched;
  for (const XmlNode* target : targets) unmatched.emplace(target->attribute("mid"), target);
  std::vector<XliffSegment> segments;
  for (const XmlNode* source : sources) {
    const std::string_view mid = source->attribute("mid");
    XliffSegment& segment = segments.emplace_back(XliffSegment{source, nullptr, states.of_segment(mid)});
    const auto found = unmatched.lower_bound(mid);
    if (found == unmatched.end() || found->first != mid) continue;
    segment.target = found->second;
    unmatched.erase(found);
  }
  if (std::ranges::any_of(unmatched, [](const auto& each) { return holds_text(each.second); })) return {};
  return segments;
}

std::vector<XliffSegment> segments_of_trans_unit(const XmlNode& unit) {
  const XmlNode* segmented = unit.child("seg-source");
  const XmlNode* source = unit.child("source") != nullptr ? unit.child("source") : segmented;
  const XmlNode* target = unit.child("target");
  if (source == nullptr) return {};
  const TransUnitStates states(unit);
  const SegmentMarks targets = segment_marks_in(target);
  if (!targets.empty() || target == nullptr || !holds_text(target)) {
    auto segments = match_marks(segment_marks_in(segmented != nullptr ? segmented : source), targets, states);
    if (!segments.empty()) return segments;
  }
  // The two sides are not divided alike, so only the whole is a pair, and only if no part of it is missing.
  const bool has_gaps = std::ranges::any_of(targets, holds_text) && !std::ranges::all_of(targets, holds_text);
  return {{source, target, has_gaps ? Omission::kUnaligned : states.of_whole()}};
}

}  // namespace

std::vector<XliffSegment> segments_of(const XmlNode& unit) {
  if (unit.name == "trans-unit") return segments_of_trans_unit(unit);
  std::vector<XliffSegment> segments;
  for (const XmlNode& segment : unit.children) {
    if (segment.name != "segment" || segment.child("source") == nullptr) continue;
    const bool is_excluded = segment.attribute("translate") == "no";
    segments.push_back({segment.child("source"), segment.child("target"),
                        is_excluded ? Omission::kNotForTranslation : omission_of_segment(segment)});
  }
  return segments;
}

}  // namespace nmt
