#include "io/tmx_parser.h"

#include <expat.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <regex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr size_t kMostUnitBytes = size_t{16} << 20U;
constexpr int kDeepestElement = 100;
constexpr size_t kMostInAUnit = 1000;  // Of languages, and of a segment's codes.
constexpr size_t kDeclarationBytes = 200;
constexpr size_t kLongestReference = 12;

// As XML has it, with one exception. Editors convert a file from UTF-16 and leave its declaration, so a declaration
// that is readable as bytes doesn't make it so.
std::string encoding_of_xml(std::string_view start) {
  if (std::string marked = marked_encoding(start); !marked.empty()) return marked;
  if (start.substr(0, 2).find('\0') != std::string_view::npos) return start.front() == 0 ? "UTF-16BE" : "UTF-16LE";
  const std::string declaration(start.substr(0, std::min(start.find("?>"), kDeclarationBytes)));
  std::smatch name;
  if (!std::regex_search(declaration, name, std::regex(R"(^<\?xml\s.*encoding\s*=\s*["']([\w.:-]+))"))) return "";
  return normal_language(name[1]).starts_with("utf") || normal_language(name[1]) == "unicode" ? "" : name.str(1);
}

// The character that `text` starts with, raw or as a numeric reference, and the bytes that it takes.
std::pair<uint32_t, size_t> first_character(std::string_view text) {
  const size_t end = text.substr(0, kLongestReference).find(';');
  if (!text.starts_with("&#") || end == std::string_view::npos) return {static_cast<uint8_t>(text.front()), 1};
  uint32_t number = 0;
  const bool is_hex = text[2] == 'x';
  const auto parsed = std::from_chars(&text[is_hex ? 3 : 2], &text[end], number, is_hex ? 16 : 10);
  if (parsed.ptr != &text[end] || parsed.ec != std::errc()) return {'&', 1};
  return {number, end + 1};
}

}  // namespace

std::string xml_attribute(const char** attributes, std::string_view name) {
  for (; *attributes != nullptr; attributes += 2) {
    if (*attributes == name) return attributes[1];
  }
  return "";
}

std::string normal_language(std::string code) {
  for (char& letter : code)
    letter = letter == '_' ? '-' : static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return code;
}

TmxParser::TmxParser(const Path& path) : bytes_(path), parser_(nullptr, XML_ParserFree) {}

template <typename Action>
void TmxParser::guarded(void* self, const Action& action) {
  auto& parser = *static_cast<TmxParser*>(self);
  try {
    if (!parser.failure_) action(parser);
  } catch (...) {
    parser.failure_ = std::current_exception();
    XML_StopParser(parser.parser_.get(), XML_FALSE);
  }
}

void TmxParser::create_parser() {
  parser_.reset(XML_ParserCreate("UTF-8"));
  if (!parser_) throw std::bad_alloc();
  XML_Parser parser = parser_.get();
  XML_SetUserData(parser, this);
  XML_SetStartElementHandler(parser, [](void* self, const char* name, const char** attributes) {
    guarded(self, [&](TmxParser& tmx) { tmx.open_element(name, attributes); });
  });
  XML_SetEndElementHandler(parser,
                           [](void* self, const char*) { guarded(self, [](TmxParser& tmx) { tmx.close_element(); }); });
  XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int length) {
    guarded(self, [&](TmxParser& tmx) { tmx.add_text({text, static_cast<size_t>(length)}); });
  });
  // Without these two, the entity's text would silently be missing.
  XML_SetSkippedEntityHandler(parser, [](void* self, const char* name, int is_parameter) {
    if (is_parameter == 0)
      guarded(self, [&](TmxParser& tmx) { tmx.refuse(fmt::format("&{}; is not defined in the file", name)); });
  });
  XML_SetExternalEntityRefHandler(
      parser, [](XML_Parser from, const char*, const char*, const char*, const char*) -> int {
        guarded(XML_GetUserData(from),
                [](TmxParser& tmx) { tmx.refuse("it uses an external entity, and those are never loaded"); });
        return XML_STATUS_ERROR;
      });
}

void TmxParser::refuse(std::string_view reason) const {
  throw UserError("'{}', line {}: {}. Export the {}, or mend that line.", path().string(),
                  XML_GetCurrentLineNumber(parser_.get()), reason,
                  is_xliff_ ? "XLIFF file again" : "translation memory again as TMX");
}

// XML forbids most control characters, yet tools copy them from Word: its line and page breaks and its two hyphens.
std::string TmxParser::take_legal_text() {
  constexpr uint32_t kUnbreakableHyphen = 0x1e;
  std::string text;
  std::string_view rest = unparsed_;
  // A reference may go on in the next block.
  while (!rest.empty() && (has_ended_ || rest.front() != '&' || rest.size() >= kLongestReference)) {
    const auto [letter, bytes] = rest.front() == '&'
                                     ? first_character(rest)
                                     : std::pair<uint32_t, size_t>(static_cast<uint8_t>(rest.front()), 1);
    if ((letter >= ' ' && letter != 0xfffe && letter != 0xffff) || letter == '\t' || letter == '\n' || letter == '\r') {
      text += rest.substr(0, bytes);
    } else {
      ++control_characters_;
      text += letter == kUnbreakableHyphen ? "-" : letter == '\v' || letter == '\f' ? " " : "";
    }
    rest.remove_prefix(bytes);
  }
  unparsed_ = std::string(rest);
  return text;
}

void TmxParser::parse_block() {
  std::string block;
  while (block.size() < kDeclarationBytes && !has_ended_) has_ended_ = !bytes_.append_to(block);
  TextDecoder& decoder = decoder_ ? *decoder_ : decoder_.emplace(encoding_of_xml(block), path());
  if (!parser_) create_parser();
  bytes_since_unit_ += block.size();
  decoder.append(block, has_ended_, unparsed_);
  block = take_legal_text();
  const XML_Status status = XML_Parse(parser_.get(), block.data(), static_cast<int>(block.size()), has_ended_ ? 1 : 0);
  if (failure_) std::rethrow_exception(failure_);
  if (status != XML_STATUS_OK)
    refuse(fmt::format("not valid XML ({})", XML_ErrorString(XML_GetErrorCode(parser_.get()))));
  if (bytes_since_unit_ > kMostUnitBytes) refuse("no translation unit ends within 16 MiB");
  if (has_ended_ && control_characters_ > 0) {
    log::warning_once(
        fmt::format("'{}' has {}, which XML forbids. Word's breaks became spaces and its hyphens "
                    "'-'; the rest were dropped.",
                    path().string(), count_of(control_characters_, "control character")));
  }
}

bool TmxParser::next(TmxUnit& unit) {
  while (ready_.empty() && !has_ended_) parse_block();
  if (ready_.empty()) return false;
  unit = std::move(ready_.front());
  ready_.pop_front();
  return true;
}

void TmxParser::open_element(std::string_view name, const char** attributes) {
  name.remove_prefix(name.find(':') + 1);
  if (++depth_ == 1) is_xliff_ = name == "xliff";
  if (depth_ == 1 && !is_xliff_ && name != "tmx")
    refuse(fmt::format("it starts with <{}>, not with <tmx> or <xliff>", name));
  if (depth_ > kDeepestElement) refuse("its elements nest too deeply");
  if (code_depth_ > 0) return;
  if (is_xliff_) return open_xliff_element(name, attributes);
  if (segment_depth_ > 0) {
    if (name != "bpt" && name != "ept" && name != "ph" && name != "it" && name != "ut") return;  // Such as <hi>.
    const auto kind = name == "bpt"   ? InlineCode::Kind::kOpening
                      : name == "ept" ? InlineCode::Kind::kClosing
                                      : InlineCode::Kind::kAlone;
    add_code(
        {kind, 0, xml_attribute(attributes, "i"), xml_attribute(attributes, "x"), xml_attribute(attributes, "type")});
    code_depth_ = depth_;
  } else if (name == "header") {
    source_language_ = normal_language(xml_attribute(attributes, "srclang"));
  } else if (name == "tu" && unit_depth_ == 0) {
    unit_depth_ = depth_;
  } else if (name == "tuv" && unit_depth_ > 0) {
    const std::string language = xml_attribute(attributes, "xml:lang");
    unit_.push_back({normal_language(language.empty() ? xml_attribute(attributes, "lang")
                                                      : language)});  // The latter is TMX 1.1's.
    if (unit_.size() > kMostInAUnit) refuse("a translation unit has over 1,000 languages");
  } else if (name == "seg" && !unit_.empty()) {
    segment_depth_ = depth_;
  }
}

void TmxParser::add_code(InlineCode code) {
  TmxSegment& segment = unit_.back();
  code.place = segment.text.size();
  segment.codes.push_back(std::move(code));
  if (segment.codes.size() > kMostInAUnit) refuse("a segment has over 1,000 inline codes");
}

void TmxParser::close_element() {
  if (!wrapping_codes_.empty() && wrapping_codes_.back().first == depth_) {
    add_code({.kind = InlineCode::Kind::kClosing, .pairing = wrapping_codes_.back().second});
    wrapping_codes_.pop_back();
  }
  if (depth_ == unit_depth_) {
    ready_.push_back(std::exchange(unit_, {}));
    bytes_since_unit_ = 0;
  }
  for (int* start : {&unit_depth_, &segment_depth_, &code_depth_, &skipped_depth_}) {
    if (*start == depth_) *start = 0;
  }
  --depth_;
}

void TmxParser::add_text(std::string_view text) {
  if (segment_depth_ > 0) (code_depth_ > 0 ? unit_.back().codes.back().native : unit_.back().text) += text;
}

}  // namespace nmt
