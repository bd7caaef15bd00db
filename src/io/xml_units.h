#pragma once

#include <deque>

#include "io/xliff_parser.h"
#include "io/xml_reader.h"

namespace nmt {

// The units of a TMX or XLIFF file. Its root tells which it is.
class XmlUnits : public UnitSource, private XmlHandler {
 public:
  explicit XmlUnits(const Path& path);

  bool next(TranslationUnit& unit) override;
  std::string source_language() const override { return source_language_; }

 private:
  bool is_record(std::string_view name) const override;
  void open(const XmlNode& element) override;
  void close() override { scopes_.pop_back(); }
  void take(const XmlNode& record, int64_t line) override;
  void lose(const std::string& fault, int64_t line) override;

  bool is_xliff_ = false;
  std::string source_language_;
  std::vector<XliffScope> scopes_;  // One for the file, and one for each open element.
  NativeCodes line_breaks_;         // Of the codes that Trados defines in a header, only these matter.
  std::deque<TranslationUnit> ready_;
  XmlReader reader_;
};

}  // namespace nmt
