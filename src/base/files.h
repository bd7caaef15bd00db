#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nmt {

constexpr int64_t kMaxSettingsBytes = int64_t{1} << 20U;  // Of a YAML or JSON file of settings.

using Path = std::filesystem::path;

// An open file. Errors carry the path and the system's reason: a UserError on opening, a RunError later.
class File {
 public:
  enum class Mode : uint8_t { kRead, kWrite, kAppend, kReadWrite };

  // "-" is standard input or output. A pipe gives its content once, so it is refused the second time.
  File(Path path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Waits for at least one byte; returns 0 only at the end.
  size_t read_some(std::span<char> buffer);
  void read_exactly(int64_t offset, std::span<char> buffer);
  bool read_would_wait() const;

  void write(std::string_view bytes);
  void sync();

  // Takes a lock that ends with this object or with the process. False if another lock is in its way.
  enum class Lock : uint8_t { kExclusive, kShared };
  bool try_lock(Lock kind = Lock::kExclusive);
  void unlock();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }

 private:
  Path path_;
  int descriptor_ = -1;
};

// A folder that is still found after it was moved or renamed, so that nothing is written into its successor.
class Folder {
 public:
  Folder(Path path);  // One that doesn't exist yet is only a name.

  // Where it is now. Throws a RunError once it is deleted.
  Path path() const;

 private:
  Path path_;
  std::shared_ptr<File> opened_;
};

// Removes a folder at the end, unless that has been renamed.
struct ScratchFolder {
  explicit ScratchFolder(Path name) : path(std::move(name)) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  Path path;
};

// Takes ~/ at its start for the home folder.
Path expand_home(const std::string& text);

// Only its owner can read it.
Path new_temporary_folder();

// Refuses a file of more than `most_bytes`.
std::string read_file(const Path& path, int64_t most_bytes = INT64_MAX);

// Changes when the file does, at a cost that doesn't depend on its size: a hash of its size, its times and its start.
uint64_t file_stamp(const Path& path);

// Returns once the bytes are on disk.
void write_file(const Path& path, std::string_view bytes);

// Readers see the old content or the new, never a part, even across a crash. A link, a pipe or a device is
// written through, and so lacks that guarantee.
void replace_file(const Path& path, std::string_view bytes);

// Renames and makes the new name durable.
void rename_durably(const Path& from, const Path& to);

void make_directories(const Path& path);

bool is_same_file(const Path& a, const Path& b);

// Whether its content can be read only once: a pipe, a terminal, or "-".
bool is_pipe(const Path& path);

}  // namespace nmt
