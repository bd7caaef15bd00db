#include "io/xml_reader.h"

#include <expat.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kMostRecordBytes = 16 * kMiB;
constexpr size_t kMostRecordNodes = 500'000;
constexpr size_t kDeepestElement = 100;
constexpr int64_t kSmallestSlice = 4096;  // What follows a fault in its slice is fed again.
constexpr size_t kLongestReopening = 4096;
constexpr std::string_view kAfterXmlName = " \t\r\n/>";

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

// `tag` is such as "<tu" or "</tu".
bool starts_with_tag(std::string_view text, std::string_view tag) {
  return text.size() > tag.size() && text.starts_with(tag) &&
         kAfterXmlName.find(text[tag.size()]) != std::string_view::npos;
}

bool is_cut_short(XML_Error error) {
  return error == XML_ERROR_NO_ELEMENTS || error == XML_ERROR_UNCLOSED_TOKEN || error == XML_ERROR_PARTIAL_CHAR ||
         error == XML_ERROR_UNCLOSED_CDATA_SECTION;
}

[[noreturn]] void refuse_xml(const Path& file, int64_t line, std::string_view reason) {
  throw UserError("'{}', line {}: {}. Export the file again, or mend that line.", file.string(), line, reason);
}

}  // namespace

XmlReader::XmlReader(const Path& path, XmlHandler& handler, WholeText* whole)
    : file_(path, whole), handler_(handler), parser_(nullptr, XML_ParserFree) {
  start_parser(0);
}

void XmlReader::refuse(std::string_view reason) { refuse_xml(file_.path(), line_at(event_position()), reason); }

template <typename Action>
void XmlReader::guarded(void* self, const Action& action) {
  auto& reader = *static_cast<XmlReader*>(self);
  XML_Parser parser = reader.parser_.get();
  const int64_t start = reader.parser_origin_ + XML_GetCurrentByteIndex(parser);
  if (start < reader.parser_start_ || reader.failure_ || !reader.record_.fault.empty()) return;
  try {
    action(reader);
    if (reader.record_.fault.empty())
      reader.parsed_ = std::max(reader.parsed_, start + XML_GetCurrentByteCount(parser));
  } catch (...) {
    reader.failure_ = std::current_exception();
    XML_StopParser(parser, XML_FALSE);
  }
}

void XmlReader::set_handlers() {
  XML_Parser parser = parser_.get();
  XML_SetUserData(parser, this);
  XML_SetStartElementHandler(parser, [](void* self, const char* name, const char** attributes) {
    guarded(self, [&](XmlReader& reader) { reader.open_element(name, attributes); });
  });
  XML_SetEndElementHandler(
      parser, [](void* self, const char*) { guarded(self, [](XmlReader& reader) { reader.close_element(); }); });
  XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int length) {
    guarded(self, [&](XmlReader& reader) { reader.add_text({text, static_cast<size_t>(length)}); });
  });
  XML_SetDefaultHandlerExpand(parser, [](void* self, const char*, int) { guarded(self, [](XmlReader&) {}); });
  XML_SetEntityDeclHandler(
      parser, [](void* self, const char*, int, const char*, int, const char*, const char*, const char*, const char*) {
        static_cast<XmlReader*>(self)->defines_entities_ = true;
      });
  // Without these two, the entity's text would silently be missing.
  XML_SetSkippedEntityHandler(parser, [](void* self, const char* name, int is_parameter) {
    guarded(self, [&](XmlReader& reader) {
      if (is_parameter == 0 && !reader.record_.name.empty())
        reader.give_up_record(fmt::format("&{:.40}; is not defined in the file", name));
    });
  });
  XML_SetExternalEntityRefHandler(
      parser, [](XML_Parser from, const char*, const char*, const char*, const char*) -> int {
        guarded(XML_GetUserData(from),
                [](XmlReader& reader) { reader.refuse("it uses an external entity, and those are never loaded"); });
        return XML_STATUS_ERROR;
      });
}

// Expat can't go on after an error, so a new parser is first led into the elements that are open.
void XmlReader::start_parser(int64_t position) {
  std::string reopening;
  for (const std::string& name : outer_names_) reopening += "<" + name + ">";
  parser_.reset(XML_ParserCreate("UTF-8"));
  if (!parser_) throw std::bad_alloc();
  parser_origin_ = position - std::ssize(reopening);
  parser_start_ = fed_ = parsed_ = position;
  record_ = {};
  set_handlers();
  if (!reopening.empty()) XML_Parse(parser_.get(), reopening.data(), static_cast<int>(reopening.size()), 0);
}

std::string_view XmlReader::text_from(int64_t position) const {
  return std::string_view(text_).substr(position - text_start_);
}

// Positions that are asked for never go back.
int64_t XmlReader::line_at(int64_t position) {
  if (position <= lines_counted_to_) return line_;
  line_ += std::ranges::count(text_from(lines_counted_to_).substr(0, position - lines_counted_to_), '\n');
  lines_counted_to_ = position;
  return line_;
}

int64_t XmlReader::event_position() const {
  return std::clamp<int64_t>(parser_origin_ + XML_GetCurrentByteIndex(parser_.get()), parsed_, fed_);
}

std::pair<size_t, size_t> XmlReader::event_span() const {
  const int64_t start = parser_origin_ + XML_GetCurrentByteIndex(parser_.get());
  return {start, start + XML_GetCurrentByteCount(parser_.get())};
}

XmlNode XmlReader::element_of(std::string_view name, const char** attributes) const {
  XmlNode element{.name = std::string(local_name(name))};
  element.prefix = name.substr(0, name.size() - element.name.size());
  for (; *attributes != nullptr; attributes += 2) element.attributes.emplace_back(attributes[0], attributes[1]);
  std::tie(element.span.begin, element.span.content_begin) = event_span();
  return element;
}

void XmlReader::read_block() {
  line_at(parsed_);
  text_.erase(0, parsed_ - text_start_);
  text_start_ = parsed_;
  file_.append_to(text_);
}

bool XmlReader::read_more() {
  if (has_ended_) return false;
  // Expat reads an unfinished tag again with each slice, so the slices grow with it.
  const int64_t unfinished = fed_ - parsed_;
  if (unfinished > kMostRecordBytes)
    refuse_xml(file_.path(), line_at(parsed_), "a tag or a comment doesn't end within 16 MiB");
  const int64_t wanted = std::max(kSmallestSlice, unfinished);
  while (std::ssize(text_from(fed_)) < wanted && !file_.has_ended()) read_block();
  const std::string_view slice = text_from(fed_).substr(0, wanted);
  fed_ += std::ssize(slice);
  const bool is_last = file_.has_ended() && text_from(fed_).empty();
  const XML_Status status = XML_Parse(parser_.get(), slice.data(), static_cast<int>(slice.size()), is_last ? 1 : 0);
  if (failure_) std::rethrow_exception(failure_);
  has_ended_ = is_last && status == XML_STATUS_OK;
  if (status != XML_STATUS_OK) recover();
  return true;
}

void XmlReader::open_element(std::string_view name, const char** attributes) {
  if (record_.name.empty() && (outer_names_.empty() || !handler_.is_record(local_name(name)))) {
    if (outer_names_.size() == kDeepestElement) refuse("its elements nest too deeply");
    outer_names_.emplace_back(name);
    return handler_.open(element_of(name, attributes));
  }
  if (name == record_.name) return give_up_record("a unit has no end tag");
  if (record_.open.size() == kDeepestElement) return give_up_record("a unit's elements nest too deeply");
  if (record_.name.empty()) record_ = {std::string(name), event_position(), line_at(event_position())};
  size_t bytes = name.size();
  for (const auto& [key, value] : record_.open.emplace_back(element_of(name, attributes)).attributes)
    bytes += key.size() + value.size();
  ++record_.nodes;
  count_in_record(bytes);
}

void XmlReader::close_element() {
  if (record_.name.empty()) {
    outer_names_.pop_back();
    return handler_.close();
  }
  XmlNode element = std::move(record_.open.back());
  record_.open.pop_back();
  std::tie(element.span.content_end, element.span.end) = event_span();
  if (record_.open.empty()) {
    handler_.take(element, record_.line);
    record_ = {};
  } else {
    record_.open.back().children.push_back(std::move(element));
  }
}

// Text outside the records, such as an embedded original, is not kept.
void XmlReader::add_text(std::string_view text) {
  if (record_.name.empty()) return;
  std::vector<XmlNode>& siblings = record_.open.back().children;
  if (siblings.empty() || !siblings.back().name.empty()) siblings.emplace_back();
  siblings.back().text += text;
  count_in_record(text.size());
}

void XmlReader::count_in_record(size_t bytes) {
  record_.bytes += bytes;
  if (record_.bytes > kMostRecordBytes) return give_up_record("a unit is larger than 16 MiB");
  if (record_.nodes > kMostRecordNodes) give_up_record("a unit has over 500,000 elements");
}

void XmlReader::give_up_record(std::string fault) {
  record_.fault = std::move(fault);
  record_.fault_position = event_position();
  XML_StopParser(parser_.get(), XML_FALSE);
}

void XmlReader::note_syntax_error() {
  const XML_Error error = XML_GetErrorCode(parser_.get());
  const std::string fault = fmt::format("not valid XML ({})", XML_ErrorString(error));
  if (is_cut_short(error)) refuse(fault + (outer_names_.empty() ? "" : ", as if the file were cut short"));
  if (record_.name.empty()) {  // It may be in a record's start tag.
    const std::string_view tag = text_from(parsed_).substr(0, kLongestReopening);
    const std::string_view name = tag.starts_with('<') ? tag.substr(1, tag.find_first_of(kAfterXmlName) - 1) : "";
    if (outer_names_.empty() || !handler_.is_record(local_name(name))) refuse(fault);
    record_ = {std::string(name), parsed_};
  }
  record_.fault = fault;
  record_.fault_position = std::max(parsed_, event_position() - 2);  // A wrong end tag is reported at its name.
}

// After its end tag, or else where the next record starts or its parent ends.
int64_t XmlReader::find_end_of_lost_record(int64_t line) {
  const std::string next = "<" + record_.name;
  const std::string end = "</" + record_.name;
  const std::string parent_end = "</" + outer_names_.back();
  const size_t longest = std::max(end.size(), parent_end.size());
  for (parsed_ = std::max(record_.fault_position, record_.start + 1);; ++parsed_) {
    while (text_from(parsed_).size() <= longest && !file_.has_ended()) read_block();
    const std::string_view rest = text_from(parsed_);
    if (rest.empty()) refuse_xml(file_.path(), line, record_.fault);
    if (starts_with_tag(rest, end)) return parsed_ + std::ssize(end);
    if (starts_with_tag(rest, next) || starts_with_tag(rest, parent_end)) return parsed_;
  }
}

void XmlReader::recover() {
  if (record_.fault.empty()) note_syntax_error();
  const int64_t line = line_at(record_.fault_position);
  size_t name_bytes = record_.name.size();
  for (const std::string& name : outer_names_) name_bytes += name.size();
  // A new parser would lack the entities.
  if (defines_entities_ || name_bytes > kLongestReopening) refuse_xml(file_.path(), line, record_.fault);
  handler_.lose(record_.fault, line);
  start_parser(find_end_of_lost_record(line));
}

}  // namespace nmt
