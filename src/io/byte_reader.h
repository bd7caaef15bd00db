#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace nmt {

class Decompressor;

// The content of a plain, gzip or zstd file, which may be several archives joined. The format is told by its start.
class ByteReader {
 public:
  explicit ByteReader(const Path& path);
  ~ByteReader();
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;

  // Appends at most one block, and perhaps nothing. False at the end. Refuses a damaged or cut archive.
  bool append_to(std::string& bytes);

  bool would_wait() const { return input_.empty() && !output_pending_ && file_.read_would_wait(); }
  const Path& path() const { return file_.path(); }

 private:
  bool read_input();
  void choose_format();

  File file_;
  std::string input_;                           // Read from the file, but not yet decompressed.
  std::unique_ptr<Decompressor> decompressor_;  // Null for a plain file.
  bool started_ = false;
  bool ended_ = false;
  bool inside_archive_ = false;
  bool output_pending_ = false;
};

// Whether a format can be told from these first bytes. A short typed line mustn't wait for more.
inline bool shows_format(std::string_view start) { return start.size() >= 4 || start.find('\n') != std::string::npos; }

}  // namespace nmt
