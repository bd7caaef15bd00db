#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/byte_reader.h"
#include "io/encoding.h"

struct XML_ParserStruct;

namespace nmt {

// Markup of the original document, inside a segment.
struct InlineCode {
  enum class Kind : uint8_t { kOpening, kClosing, kAlone };
  Kind kind = Kind::kAlone;
  size_t place = 0;     // In the segment's text.
  std::string pairing;  // The attribute i: joins an opening code to its closing one.
  std::string match;    // The attribute x: joins a code to its like in the other languages.
  std::string type;     // The attribute of that name.
  std::string native;   // Such as <b>.
};

struct TmxSegment {
  std::string language;  // As normal_language() writes it.
  std::string text;
  std::vector<InlineCode> codes;
};

using TmxUnit = std::vector<TmxSegment>;

// In lower case, with hyphens.
std::string normal_language(std::string code);

// For the target of an XLIFF file that doesn't name it.
constexpr const char* kUnnamedLanguage = "und";

// Of Expat's list. Empty if it is absent.
std::string xml_attribute(const char** attributes, std::string_view name);

// Streams the translation units of a TMX or XLIFF file. It loads no DTD and no external entity.
class TmxParser {
 public:
  explicit TmxParser(const Path& path);

  bool next(TmxUnit& unit);
  // The header's srclang, once a unit has been read.
  const std::string& source_language() const { return source_language_; }
  const Path& path() const { return bytes_.path(); }

 private:
  void create_parser();
  std::string take_legal_text();
  void parse_block();
  void open_element(std::string_view name, const char** attributes);
  void open_xliff_element(std::string_view name, const char** attributes);
  void open_xliff_code(std::string_view name, const char** attributes);
  void add_code(InlineCode code);
  void close_element();
  void add_text(std::string_view text);
  [[noreturn]] void refuse(std::string_view reason) const;

  // Exceptions mustn't pass through the C library.
  template <typename Action>
  static void guarded(void* self, const Action& action);

  ByteReader bytes_;
  std::optional<TextDecoder> decoder_;
  std::string unparsed_;  // UTF-8.
  int64_t control_characters_ = 0;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  size_t bytes_since_unit_ = 0;
  std::string source_language_;
  bool is_xliff_ = false;
  std::string target_language_;                              // These two are XLIFF's.
  std::vector<std::pair<int, std::string>> wrapping_codes_;  // The open ones that hold text: their depths and pairings.
  std::deque<TmxUnit> ready_;
  TmxUnit unit_;

  // The depths at which the open elements of these kinds started; 0 outside them.
  int depth_ = 0;
  int unit_depth_ = 0;
  int segment_depth_ = 0;
  int code_depth_ = 0;
  int skipped_depth_ = 0;
};

}  // namespace nmt
