#include "base/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/liveness.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

std::string system_reason() { return std::generic_category().message(errno); }

int open_descriptor(const Path& path, File::Mode mode) {
  const bool reading = mode == File::Mode::kRead;
  if (path == "-") return dup(reading ? STDIN_FILENO : STDOUT_FILENO);
  const int access = mode == File::Mode::kReadWrite ? O_RDWR : O_WRONLY;
  const int flags = reading ? O_RDONLY : access | O_CREAT | (mode == File::Mode::kAppend ? O_APPEND : O_TRUNC);
  return open(path.c_str(), flags | O_CLOEXEC, 0666);
}

// Before opening, since a named pipe would wait for a second writer for ever.
void refuse_second_reading(const Path& path) {
  static std::mutex mutex;
  static std::set<std::pair<dev_t, ino_t>> opened;
  struct stat status{};
  if (!is_pipe(path) || (path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) return;
  const std::scoped_lock lock(mutex);
  if (!opened.emplace(status.st_dev, status.st_ino).second)
    throw UserError("'{}' is a pipe, but it has to be read more than once. Save it to a file.", path.string());
}

Path path_of_descriptor(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

}  // namespace

File::File(Path path, Mode mode) : path_(std::move(path)) {
  if (mode == Mode::kRead) refuse_second_reading(path_);
  descriptor_ = open_descriptor(path_, mode);
  if (descriptor_ < 0) {
    throw UserError("cannot {} '{}': {}. Check the path and its permissions.", mode == Mode::kRead ? "read" : "write",
                    path_.string(), system_reason());
  }
}

File::~File() { close(descriptor_); }

size_t File::read_some(std::span<char> buffer) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, buffer.data(), buffer.size()));
  if (count < 0 && errno == EISDIR) throw UserError("'{}' is a folder. Name a file in it.", path_.string());
  if (count < 0) throw RunError("cannot read '{}': {}.", path_.string(), system_reason());
  liveness::tick();
  return count;
}

void File::read_exactly(int64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, buffer.data(), buffer.size(), offset));
    if (count < 0) throw RunError("cannot read '{}': {}.", path_.string(), system_reason());
    if (count == 0) throw UserError("'{}' ends too early. Restore it from a copy.", path_.string());
    buffer = buffer.subspan(count);
    offset += count;
    liveness::tick();
  }
}

bool File::read_would_wait() const {
  pollfd request{.fd = descriptor_, .events = POLLIN, .revents = 0};
  return poll(&request, 1, 0) == 0;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) throw RunError("cannot write '{}': {}.", path_.string(), system_reason());
    bytes.remove_prefix(count);
    liveness::tick();
  }
}

void File::sync() {
  // EINVAL: the file system has no such operation.
  if (fsync(descriptor_) != 0 && errno != EINVAL) {
    throw RunError("cannot write '{}': {}.", path_.string(), system_reason());
  }
}

// A file system without locks is no reason to refuse a run.
bool File::try_lock(Lock kind) {
  return flock(descriptor_, (kind == Lock::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::unlock() { flock(descriptor_, LOCK_UN); }

Folder::Folder(Path path) : path_(std::move(path)) {
  if (std::error_code missing; is_directory(path_, missing))
    opened_ = std::make_shared<File>(path_ / "", File::Mode::kRead);
}

Path Folder::path() const {
  if (!opened_) return path_;
  const Path opened = path_of_descriptor(*opened_);
  if (is_same_file(path_, opened)) return path_;
  std::error_code unknown;
  Path moved = read_symlink(opened, unknown);
  if (!is_same_file(moved, opened))
    throw RunError("the folder '{}' was deleted, or moved to another disk.", path_.string());
  return moved;
}

std::string read_file(const Path& path, int64_t most_bytes) {
  File file(path, File::Mode::kRead);
  std::string content;
  std::array<char, 65536> buffer{};
  while (const size_t count = file.read_some(buffer)) {
    content.append(buffer.data(), count);
    if (std::ssize(content) > most_bytes) {
      throw UserError("'{}' is larger than {}, the limit for a file of its kind. Check that it is the right file.",
                      path.string(), format_bytes(most_bytes));
    }
  }
  return content;
}

uint64_t file_stamp(const Path& path) {
  File file(path, File::Mode::kRead);
  std::string start(kMiB, 0);
  start.resize(file.read_some(start));
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) throw RunError("cannot read '{}': {}.", path.string(), system_reason());
  uint64_t stamp = hash_bytes(start, status.st_size);
  // Unlike the time of modification, that of the last change can't be set back.
  for (const timespec& time : {status.st_mtim, status.st_ctim})
    stamp = derive_key(derive_key(stamp, time.tv_sec), time.tv_nsec);
  return stamp;
}

void write_file(const Path& path, std::string_view bytes) {
  File file(path, File::Mode::kWrite);
  file.write(bytes);
  file.sync();
}

void replace_file(const Path& path, std::string_view bytes) {
  std::error_code missing;
  const auto found = symlink_status(path, missing);
  if (path == "-" || (exists(found) && !is_regular_file(found))) return write_file(path, bytes);
  const Path aside = path.parent_path() / fmt::format(".{}.nmt-partial", path.filename().string());
  write_file(aside, bytes);
  rename_durably(aside, path);
}

void rename_durably(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error) throw RunError("cannot rename '{}' to '{}': {}.", from.string(), to.string(), error.message());
  File(std::filesystem::absolute(to).parent_path(), File::Mode::kRead).sync();
}

Path expand_home(const std::string& text) {
  const char* home = std::getenv("HOME");
  return text.starts_with("~/") && home != nullptr ? Path(home) / text.substr(2) : Path(text);
}

Path new_temporary_folder() {
  std::string name = std::filesystem::temp_directory_path() / "nmt-train-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw RunError("no folder could be made as '{}'. Set TMPDIR to one with room.", name);
  return name;
}

void make_directories(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    throw UserError("cannot create the folder '{}': {}. Choose a place that you can write to.", path.string(),
                    error.message());
  }
}

bool is_same_file(const Path& a, const Path& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

bool is_pipe(const Path& path) {
  std::error_code missing;
  const auto found = status(path, missing);
  return path == "-" || is_fifo(found) || is_socket(found) || (is_character_file(found) && path == "/dev/stdin");
}

}  // namespace nmt
