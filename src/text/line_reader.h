#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace nmt {

// Reads a plain or gzip file line by line. Only LF ends a line; a CR before it and a byte-order mark are dropped.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{16} << 20U;

  explicit LineReader(const Path& path);
  ~LineReader();
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;

  bool next(std::string& line);

  // True when the next line hasn't been typed or piped in yet.
  bool would_wait() const;

  int64_t lines_read() const { return lines_read_; }

 private:
  bool fill();
  bool read_input();
  void inspect_start();
  void inflate_input();

  File file_;
  std::string input_;  // Read from the file, but not yet decompressed.
  std::unique_ptr<z_stream_s> gzip_;
  bool inside_gzip_member_ = false;
  bool started_ = false;
  bool ended_ = false;
  std::string text_;
  size_t consumed_ = 0;
  int64_t lines_read_ = 0;
};

// Refuses a file that is not UTF-8.
std::vector<std::string> read_text_lines(const Path& path);

int64_t count_lines(const Path& path);

// Refuses two sides of a set that differ in length or are empty.
void require_parallel(const Path& first, int64_t first_lines, const Path& second, int64_t second_lines);

}  // namespace nmt
