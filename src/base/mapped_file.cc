#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include "base/error.h"

namespace nmt {

MappedFile::MappedFile(const Path& path) {
  const File file(path, File::Mode::kRead);
  map(file, file_size(path), PROT_READ);
  // Reading around each page warms the cache of a file that fits in it, but would churn that of a larger one.
  if (std::ssize(bytes_) > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4)
    madvise(bytes_.data(), bytes_.size(), MADV_RANDOM);
}

MappedFile::MappedFile(const Path& path, int64_t size) {
  const File file(path, File::Mode::kReadWrite);
  std::filesystem::remove(path);
  // Reserved now, since a write to a mapping can report a full disk only by a signal.
  if (const int error = posix_fallocate(file.descriptor(), 0, size); error != 0)
    throw RunError("cannot write '{}': {}.", path.string(), std::generic_category().message(error));
  map(file, size, PROT_READ | PROT_WRITE);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::map(const File& file, size_t size, int protection) {
  if (size == 0) return;
  void* start = mmap(nullptr, size, protection, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) {
    throw RunError("cannot map '{}' into memory: {}. Choose a model_dir on a local disk.", file.path().string(),
                   std::generic_category().message(errno));
  }
  bytes_ = {static_cast<char*>(start), size};
}

}  // namespace nmt
