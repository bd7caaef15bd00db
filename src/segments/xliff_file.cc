// Which segments of an XLIFF file await a translation.

#include <fmt/format.h>

#include <deque>

#include "base/utf8.h"
#include "io/parallel_files.h"
#include "io/phrase_tags.h"
#include "io/xliff_content.h"
#include "io/xliff_parser.h"
#include "io/xliff_states.h"
#include "io/xml_reader.h"
#include "segments/bilingual_file.h"
#include "segments/xliff_unit_writer.h"

namespace nmt {
namespace {

constexpr size_t kMostSegmentsInAUnit = 5000;

// Phrase writes its codes as text. They go back as text too.
MarkedText with_phrase_codes(const MarkedText& source) {
  static const Masker kPhraseTags({R"(\{[0-9biuj_^]{1,6}[}>]|<[0-9biu_^]{1,6}\})"});
  MarkedText coded = with_variables_as_codes(source, kPhraseTags);
  for (InlineCode& code : coded.codes) {
    if (code.type != kVariableCode || (code.native.starts_with('{') && code.native.ends_with('}'))) continue;
    code.kind = code.native.starts_with('<') ? InlineCode::Kind::kClosing : InlineCode::Kind::kOpening;
    code.pairing = "{" + code.native.substr(1, code.native.size() - 2);
  }
  return coded;
}

bool forbids_reordering(const XmlNode& element) {
  const std::string_view value = element.attribute("canReorder");
  return value == "no" || value == "firstNo" || std::ranges::any_of(element.children, forbids_reordering);
}

class XliffFile : public BilingualFile, private XmlHandler {
 public:
  XliffFile(const Path& path, std::string target_language)
      : target_language_(std::move(target_language)),
        scopes_{{.has_phrase_tags = file_ending(path) == ".mxliff"}},
        reader_(path, *this, &whole_) {
    while (reader_.read_more()) continue;
  }

  std::string filled(Fillings fillings) const override {
    TextEdits edits;
    bool has_filled = false;
    for (const auto& [element, open_segments] : units_) {
      std::vector<FilledSegment> own;
      for (const XliffSegment& segment : open_segments) {
        if (const std::optional<Filling>& filling = fillings.front()) own.push_back({segment, &*filling});
        fillings = fillings.subspan(1);
      }
      if (!own.empty()) write_unit(element, own, whole_.text, edits);
      has_filled = has_filled || !own.empty();
    }
    // XLIFF 2 has no targets without it.
    if (has_filled && root_.attribute("version").starts_with('2') && root_.attribute("trgLang").empty()) {
      edits.replace(
          root_.span.begin, root_.span.content_begin,
          with_attribute(XmlMarkup(whole_.text).start_tag(root_), "trgLang",
                         target_language_.empty() ? kUnnamedLanguage : utf8::replace_all(target_language_, "_", "-")));
    }
    return WholeText{edits.applied_to(whole_.text), whole_.encoding}.encoded(/*is_xml=*/true).value_or("");
  }

 private:
  struct Unit {
    XmlNode element;
    std::vector<XliffSegment> open_segments;
  };

  bool is_record(std::string_view name) const override { return name == "trans-unit" || name == "unit"; }
  void open(const XmlNode& element) override {
    if (scopes_.size() == 1) root_ = element;
    if (root_.name != "xliff") reader_.refuse(fmt::format("it starts with <{:.40}>, not with <xliff>", element.name));
    scopes_.push_back(scopes_.back().inside(element));
  }
  void close() override { scopes_.pop_back(); }
  void lose(const std::string& /*fault*/, int64_t line) override { damaged.add(line); }

  void take(const XmlNode& record, int64_t line) override {
    if (record.attribute("restype") == "x-gettext-domain-header") return;
    if (!XmlMarkup(whole_.text).is_in_place(record)) return damaged.add(line);
    Unit& unit = units_.emplace_back(Unit{record});
    const std::vector<XliffSegment> all = segments_of(unit.element);
    // Where the target is divided, a segment without its part has no place to go.
    const bool needs_its_mark = record.name != "unit" && std::ranges::any_of(all, &XliffSegment::target);
    if (all.size() > kMostSegmentsInAUnit) {
      damaged.add(line);
    } else {
      for (const XliffSegment& segment : all) consider(segment, needs_its_mark, line, unit);
    }
    if (unit.open_segments.empty()) units_.pop_back();
  }

  // A copy of the source is no translation where the state says so. Any other text is someone's work.
  static bool has_translation(const XliffSegment& segment, const XmlNode& holder) {
    if (segment.target == nullptr) return false;
    const std::string text = xliff_content(*segment.target, {}).text;
    if (utf8::is_blank(text)) return false;
    const bool is_new = holder.name == "segment" ? holder.attribute("subState") != kMachineState
                                                 : segment.omission == Omission::kUntranslated;
    return !is_new || utf8::trim(text) != utf8::trim(xliff_content(*segment.source, {}).text) ||
           is_locked_or_confirmed(holder, segment.source->attribute("mid"));
  }

  void consider(const XliffSegment& segment, bool needs_its_mark, int64_t line, Unit& unit) {
    const XmlNode& holder = holder_of(unit.element, segment);
    const XliffScope scope = scopes_.back().inside(unit.element).inside(holder).inside(*segment.source);
    MarkedText source = XmlMarkup(whole_.text).segment_in(*segment.source, scope.keeps_spaces);
    if (scope.has_phrase_tags || is_from_phrase(unit.element)) source = with_phrase_codes(source);
    if (utf8::is_blank(source.text)) return;
    if (has_translation(segment, holder)) {
      ++translated;
    } else if (!scope.is_for_translation || scope.is_merged || is_own_key(unit.element, source.text) ||
               is_locked_or_confirmed(holder, segment.source->attribute("mid"))) {
      ++locked;
    } else if (source.codes.size() > CodedLine::kMostCodes || (needs_its_mark && segment.target == nullptr)) {
      damaged.add(line);
    } else {
      unit.open_segments.push_back(segment);
      segments.push_back(
          {std::move(source), scope.source_language, scope.target_language, line, forbids_reordering(*segment.source)});
    }
  }

  std::string target_language_;
  WholeText whole_;
  XmlNode root_;
  std::vector<XliffScope> scopes_;  // One for the file, and one for each open element.
  std::deque<Unit> units_;          // Those with an open segment.
  XmlReader reader_;
};

}  // namespace

std::unique_ptr<BilingualFile> open_xliff_file(const Path& path, const std::string& target_language) {
  return std::make_unique<XliffFile>(path, target_language);
}

}  // namespace nmt
