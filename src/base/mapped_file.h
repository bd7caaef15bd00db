#pragma once

#include <span>

#include "base/files.h"

namespace nmt {

// A file in the address space. Its pages belong to the system's cache, which drops them when memory is short.
class MappedFile {
 public:
  // For reading.
  explicit MappedFile(const Path& path);

  // Writable zeros that take disk space instead of memory. The file is gone when the process ends, however it ends.
  MappedFile(const Path& path, int64_t size);

  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<char> bytes() const { return bytes_; }

 private:
  void map(const File& file, size_t size, int protection);

  std::span<char> bytes_;
};

}  // namespace nmt
