#pragma once

#include <optional>

#include "io/byte_reader.h"
#include "io/encoding.h"

namespace nmt {

// An XML file as UTF-8, without the control characters that XML forbids.
class XmlText {
 public:
  // `whole` is optional. With it, spaces stand for those characters, so that each place is the same in both texts.
  XmlText(const Path& path, WholeText* whole) : bytes_(path), whole_(whole) {}

  // Appends one block, and perhaps nothing.
  void append_to(std::string& text);

  bool has_ended() const { return has_ended_; }
  const Path& path() const { return bytes_.path(); }

 private:
  void append_legal_text(std::string& text);

  ByteReader bytes_;
  WholeText* whole_;
  std::optional<TextDecoder> decoder_;
  std::string unchecked_;
  int64_t control_characters_ = 0;
  bool has_ended_ = false;
};

}  // namespace nmt
