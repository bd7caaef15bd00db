#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/byte_reader.h"
#include "io/encoding.h"

namespace nmt {

// Reads a text file line by line: plain, gzip or zstd; UTF-8, or UTF-16 or UTF-32 with a mark.
// Only LF ends a line. CRs before it, and byte-order marks at a line's start, are dropped.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{16} << 20U;

  // A file of sentences is refused if it is a whole XML, JSON or PO document.
  enum class Content : uint8_t { kSentences, kToTranslate, kOther };

  explicit LineReader(const Path& path, Content content = Content::kSentences) : bytes_(path), content_(content) {}

  bool next(std::string& line);

  // True when the next line hasn't been typed or piped in yet.
  bool would_wait() const;

  // Whether a byte-order mark has told the encoding, once a line has been read.
  bool has_mark() const { return has_mark_; }

  int64_t lines_read() const { return lines_read_; }
  const Path& path() const { return bytes_.path(); }

 private:
  bool fill();
  void refuse_carriage_returns() const;

  ByteReader bytes_;
  Content content_;
  std::optional<TextDecoder> decoder_;
  std::string text_;
  size_t consumed_ = 0;
  int64_t lines_read_ = 0;
  bool has_mark_ = false;
};

// Watches a file's lines for those that aren't UTF-8.
class InvalidLines {
 public:
  // Returns whether the line is valid.
  bool check(std::string_view line, int64_t number);

  int64_t count() const { return count_; }
  [[noreturn]] void refuse(const Path& path) const { refuse_encoding(path, first_, count_); }

 private:
  int64_t count_ = 0;
  int64_t first_ = 0;
};

// For files that are held in memory. Refuses one that is not UTF-8, or has more than `most_bytes` of text.
std::vector<std::string> read_text_lines(const Path& path, int64_t most_bytes = int64_t{1} << 30U,
                                         LineReader::Content content = LineReader::Content::kSentences);

}  // namespace nmt
