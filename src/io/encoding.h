#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

struct UConverter;

namespace nmt {

// Refuses, by name, a file whose first bytes show that it is no text.
void refuse_binary(std::string_view start, const Path& path);

// "UTF-16LE" and the like for a file that starts with such a byte-order mark, and otherwise empty.
std::string marked_encoding(std::string_view start);

// Turns a file's blocks into UTF-8. UTF-8 itself passes unchecked, so that its bad lines can be dropped one by one.
class TextDecoder {
 public:
  // `encoding` is a name that ICU knows, or empty for UTF-8.
  TextDecoder(const std::string& encoding, Path path);

  // A block may end inside a letter, unless it is the last.
  void append(std::string_view bytes, bool is_last, std::string& text);

 private:
  Path path_;
  std::string encoding_;
  std::unique_ptr<UConverter, void (*)(UConverter*)> converter_;
};

// A file that will be written again, as UTF-8.
struct WholeText {
  std::string text;
  std::string encoding;  // The file's own. Empty for UTF-8.

  // Nothing if the encoding lacks a character, unless that may become a reference such as &#228;.
  std::optional<std::string> encoded(bool is_xml) const;
};

// Refuses one that is too large to be held.
void check_size_of_whole(const std::string& text, const Path& path);

[[noreturn]] void refuse_encoding(const Path& path, int64_t first_bad_line, int64_t bad_lines);

}  // namespace nmt
