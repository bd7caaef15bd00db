#pragma once

#include <exception>
#include <memory>

#include "io/xml_node.h"
#include "io/xml_text.h"

struct XML_ParserStruct;

namespace nmt {

// A document is seen as records, which are small enough to be held as trees, inside elements that may be of any size.
class XmlHandler {
 public:
  virtual ~XmlHandler() = default;

  virtual bool is_record(std::string_view name) const = 0;
  // Outside the records. These elements come without their content.
  virtual void open(const XmlNode& element) = 0;
  virtual void close() = 0;
  virtual void take(const XmlNode& record, int64_t line) = 0;
  // In place of a record that is no valid XML, or is too large.
  virtual void lose(const std::string& fault, int64_t line) = 0;
};

// Streams an XML file, and goes on after a record that has a fault. It loads no DTD and no external entity.
class XmlReader {
 public:
  // `whole` is optional, and gets the text that the elements' spans refer to.
  XmlReader(const Path& path, XmlHandler& handler, WholeText* whole = nullptr);

  // Parses a little more. False once the file has ended. Refuses a fault outside the records, and a file that is cut.
  bool read_more();

  [[noreturn]] void refuse(std::string_view reason);

 private:
  void start_parser(int64_t position);
  void set_handlers();
  void read_block();
  std::string_view text_from(int64_t position) const;
  int64_t line_at(int64_t position);
  int64_t event_position() const;
  std::pair<size_t, size_t> event_span() const;
  XmlNode element_of(std::string_view name, const char** attributes) const;

  void open_element(std::string_view name, const char** attributes);
  void close_element();
  void add_text(std::string_view text);
  void count_in_record(size_t bytes);
  void give_up_record(std::string fault);

  void recover();
  void note_syntax_error();
  int64_t find_end_of_lost_record(int64_t line);

  // Exceptions mustn't pass through the C library.
  template <typename Action>
  static void guarded(void* self, const Action& action);

  XmlText file_;
  XmlHandler& handler_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool defines_entities_ = false;

  // Positions count the bytes of the whole text.
  std::string text_;
  int64_t text_start_ = 0;
  int64_t parser_origin_ = 0;  // Of the parser's first byte, as if the elements that it reopens stood in the text.
  int64_t parser_start_ = 0;   // Of the first byte that it gets from the text.
  int64_t fed_ = 0;
  int64_t parsed_ = 0;
  int64_t lines_counted_to_ = 0;
  int64_t line_ = 1;

  std::vector<std::string> outer_names_;  // Of the open elements around the records, with their prefixes.
  struct Record {
    std::string name;  // With its prefix. Empty between records.
    int64_t start = 0;
    int64_t line = 0;
    size_t bytes = 0;
    size_t nodes = 0;
    std::vector<XmlNode> open;
    std::string fault;
    int64_t fault_position = 0;
  } record_;
};

}  // namespace nmt
