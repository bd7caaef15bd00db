#include "segments/xliff_unit_writer.h"

#include <fmt/format.h>

#include <set>

#include "base/utf8.h"
#include "io/xliff_content.h"
#include "io/xliff_states.h"

namespace nmt {
namespace {

class UnitWriter {
 public:
  UnitWriter(const XmlNode& unit, std::span<const FilledSegment> segments, std::string_view file, TextEdits& edits)
      : unit_(unit), segments_(segments), file_(file), markup_(file), edits_(edits) {}

  void write_version_1() {
    const XmlNode* const target = unit_.child("target");
    const XmlNode* const segmented = unit_.child("seg-source");
    const XmlNode& source = segmented != nullptr ? *segmented : *unit_.child("source");
    std::string tag = target_tag(source, target);
    if (unit_.extension_child("seg-defs") == nullptr) {
      tag = with_attribute(tag, "state", "needs-review-translation");
      tag = with_attribute(tag, "state-qualifier", is_from_memory() ? "tm-suggestion" : "mt-suggestion");
    }
    std::string written = element_with(tag, content_of_target(source, target));
    for (const FilledSegment& each : segments_) {
      written += fmt::format("{0}<{1}note from=\"nmt-train\">{2}</{1}note>", markup_.indentation(source), unit_.prefix,
                             note_on(each, each.place.source->attribute("mid")));
    }
    put_target(source, target, written);
    mark_for_tools();
  }

  void write_version_2() {
    std::string notes;
    for (const FilledSegment& each : segments_) {
      const XmlNode& segment = holder_of(unit_, each.place);
      const auto [source, target, omission] = each.place;
      // "translated" would tell a tool, and init, that a person has finished it.
      set_attributes(segment, {{"state", "initial"}, {"subState", kMachineState}});
      put_target(*source, target, element_with(target_tag(*source, target), content_of(each)));
      notes += fmt::format("<{0}note category=\"nmt-train\">{1}</{0}note>", unit_.prefix,
                           note_on(each, segment.attribute("id")));
    }
    if (const XmlNode* const list = unit_.child("notes"); list != nullptr) {
      return edits_.replace(list->span.begin, list->span.end,
                            element_with(markup_.start_tag(*list), std::string(markup_.content(*list)) + notes));
    }
    const XmlNode& first = *std::ranges::find_if(unit_.children, [&](const XmlNode& each) {
      return each.name == "originalData" || each.name == "segment" || each.name == "ignorable";
    });
    edits_.insert(first.span.begin,
                  fmt::format("<{0}notes>{1}</{0}notes>{2}", unit_.prefix, notes, markup_.indentation(first)));
  }

 private:
  static std::string content_of(const FilledSegment& segment) {
    return written_out(segment.filling->text, escaped_for_xml);
  }

  std::string note_on(const FilledSegment& segment, std::string_view id) const {
    const bool is_one_of_several = segments_.size() > 1 || segment.place.source->name == "mrk";
    const std::string name = id.empty() ? std::to_string(&segment - segments_.data() + 1) : std::string(id);
    return escaped_for_xml((is_one_of_several ? "Segment " + name + ": " : "") + segment.filling->assessment.to_note());
  }

  bool is_from_memory() const {
    return std::ranges::all_of(segments_,
                               [](const FilledSegment& each) { return each.filling->assessment.is_exact_match(); });
  }

  // The codes that are copied into it may need the source's namespaces.
  std::string target_tag(const XmlNode& source, const XmlNode* target) const {
    std::string tag = target != nullptr ? std::string(markup_.start_tag(*target)) : "<" + source.prefix + "target>";
    for (const auto& [name, value] : source.attributes) {
      if (name.starts_with("xmlns") || (name == "xml:space" && target == nullptr))
        tag = with_attribute(tag, name, value);
    }
    return tag;
  }

  void put_target(const XmlNode& source, const XmlNode* target, const std::string& written) {
    if (target != nullptr) return edits_.replace(target->span.begin, target->span.end, written);
    edits_.insert(source.span.end, std::string(markup_.indentation(source)) + written);
  }

  // A target without segments gets those of the source, with all that stands between them.
  std::string content_of_target(const XmlNode& source, const XmlNode* target) const {
    if (segments_.front().place.source->name != "mrk") return content_of(segments_.front());
    TextEdits inner;
    const auto put = [&](const XmlNode& mark, const std::string& content) {
      inner.replace(mark.span.begin, mark.span.end, element_with(markup_.start_tag(mark), content));
    };
    if (target != nullptr && segments_.front().place.target != nullptr) {
      for (const FilledSegment& each : segments_) put(*each.place.target, content_of(each));
      return inner.applied_to(file_, target->span.content_begin, target->span.content_end);
    }
    auto filled = segments_.begin();
    for (const XliffSegment& each : segments_of(unit_)) {
      if (filled != segments_.end() && filled->place.source == each.source) {
        put(*each.source, content_of(*filled++));
      } else if (utf8::has_letters(xliff_content(*each.source, {}).text)) {
        put(*each.source, "");
      }
    }
    return inner.applied_to(file_, source.span.content_begin, source.span.content_end);
  }

  void set_attributes(const XmlNode& element, const std::vector<std::pair<std::string, std::string>>& attributes) {
    std::string tag(markup_.start_tag(element));
    for (const auto& [name, value] : attributes) tag = with_attribute(tag, name, value);
    edits_.replace(element.span.begin, element.span.content_begin, tag);
  }

  // Trados, memoQ and Phrase have states of their own.
  void mark_for_tools() {
    for (const FilledSegment& each : segments_) {
      const XmlNode* const definition = trados_definition(unit_, each.place.source->attribute("mid"));
      if (definition == nullptr || !marked_.insert(definition).second) continue;
      const bool is_match = each.filling->assessment.is_exact_match();
      set_attributes(*definition,
                     {{"conf", "Draft"}, {"origin", is_match ? "tm" : "mt"}, {"origin-system", "nmt-train"}});
    }
    std::vector<std::pair<std::string, std::string>> states;
    for (const auto& [name, value] : unit_.attributes) {
      if (name.ends_with(":status") && value == "NotStarted")
        states.emplace_back(name, is_from_memory() ? "PreTranslated" : "MachineTranslated");
      if (name.ends_with(":trans-origin")) states.emplace_back(name, is_from_memory() ? "tm" : "mt");
    }
    set_attributes(unit_, states);
  }

  const XmlNode& unit_;
  std::span<const FilledSegment> segments_;
  std::string_view file_;
  XmlMarkup markup_;
  TextEdits& edits_;
  std::set<const XmlNode*> marked_;
};

}  // namespace

const XmlNode& holder_of(const XmlNode& unit, const XliffSegment& segment) {
  const auto found =
      std::ranges::find_if(unit.children, [&](const XmlNode& each) { return each.child("source") == segment.source; });
  return *(found != unit.children.end() ? &*found : &unit);
}

void write_unit(const XmlNode& unit, std::span<const FilledSegment> segments, std::string_view file, TextEdits& edits) {
  UnitWriter writer(unit, segments, file, edits);
  unit.name == "unit" ? writer.write_version_2() : writer.write_version_1();
}

}  // namespace nmt
