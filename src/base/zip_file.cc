#include "base/zip_file.h"

#include <zip.h>

#include <memory>
#include <tuple>
#include <vector>

#include "base/error.h"

namespace nmt {
namespace {

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Zip open_zip(const Path& archive, int flags) {
  if (is_pipe(archive))
    throw UserError("'{}' is a pipe, and a zip archive can't be read from one. Save it to a file.", archive.string());
  int code = 0;
  Zip zip(zip_open(archive.c_str(), flags, &code), zip_discard);
  if (zip) return zip;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw UserError("cannot open '{}' as a zip archive: {}.", archive.string(), reason);
}

UserError damaged(const Path& archive, std::string_view reason) {
  return UserError("'{}' is damaged: {}. Download it again.", archive.string(), reason);
}

// Hands over the entry block by block, and takes its size off `bytes_left`.
void unpack(const Zip& zip, zip_int64_t index, const Path& archive, int64_t& bytes_left,
            const std::function<void(std::string_view)>& take) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed(zip_fopen_index(zip.get(), index, 0), zip_fclose);
  if (!packed) throw damaged(archive, zip_strerror(zip.get()));
  std::vector<char> buffer(size_t{1} << 16U);
  while (const zip_int64_t count = zip_fread(packed.get(), buffer.data(), buffer.size())) {
    if (count < 0) throw damaged(archive, zip_file_strerror(packed.get()));
    bytes_left -= count;
    if (bytes_left < 0) throw damaged(archive, "it unpacks to more than any model");
    take({buffer.data(), static_cast<size_t>(count)});
  }
}

std::string name_of_entry(const Zip& zip, zip_int64_t index) {
  const char* name = zip_get_name(zip.get(), index, 0);
  return name != nullptr ? name : "";
}

ZipEntries read_entries(const Zip& zip, const Path& archive, const EntryChooser& choose, int64_t most_bytes) {
  ZipEntries entries;
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    const auto name = choose(name_of_entry(zip, index));
    if (!name) continue;
    std::string& content = entries[*name] = "";
    unpack(zip, index, archive, most_bytes, [&](std::string_view block) { content += block; });
  }
  return entries;
}

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Zip open_source(const Source& source, int flags) {
  Zip zip(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr, zip_discard);
  if (!zip) throw UserError("a checkpoint's zip file is damaged. Use another checkpoint.");
  zip_source_keep(source.get());  // Now the archive has a share in it.
  return zip;
}

}  // namespace

ZipReader::ZipReader(Path archive) : archive_(std::move(archive)), zip_(open_zip(archive_, ZIP_RDONLY)) {
  const uint64_t most_bytes = file_size(archive_);
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(zip_.get(), index, 0, &status) != 0) throw damaged(archive_, zip_strerror(zip_.get()));
    if (status.size > most_bytes) throw damaged(archive_, "an entry is larger than the file");
    sizes_.emplace(status.name, status.size);
  }
}

void ZipReader::read(const std::string& name, int64_t offset, int64_t size,
                     const std::function<void(std::string_view)>& take) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen(zip_.get(), name.c_str(), 0), zip_fclose);
  if (!entry) throw damaged(archive_, zip_strerror(zip_.get()));
  const auto require = [&](bool is_sound) {
    if (!is_sound)
      throw damaged(archive_, fmt::format("'{}' can't be read ({})", name, zip_file_strerror(entry.get())));
  };
  require(offset == 0 || zip_fseek(entry.get(), offset, SEEK_SET) == 0);
  std::string block;
  for (; size > 0; size -= std::ssize(block)) {
    block.resize(std::min<int64_t>(size, 1U << 20U));
    require(zip_fread(entry.get(), block.data(), block.size()) == std::ssize(block));
    take(block);
  }
  char next = 0;
  require(zip_fread(entry.get(), &next, 1) >= 0);  // At the end, this compares the checksum.
}

ZipEntries unzip_file(const Path& archive, const EntryChooser& choose, int64_t most_bytes) {
  return read_entries(open_zip(archive, ZIP_RDONLY), archive, choose, most_bytes);
}

ZipEntries unzip_bytes(std::string_view archive, const EntryChooser& choose, int64_t most_bytes) {
  const Source source(zip_source_buffer_create(&archive.front(), archive.size(), 0, nullptr), zip_source_free);
  return read_entries(open_source(source, ZIP_RDONLY), "a checkpoint's zip file", choose, most_bytes);
}

std::string zip_bytes(const ZipEntries& entries) {
  constexpr zip_uint16_t kFirstDayOf1980 = 0x21;
  const Source archive(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Zip zip = open_source(archive, ZIP_TRUNCATE);
  for (const auto& [name, content] : entries) {
    zip_source_t* source = zip_source_buffer(zip.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) throw std::bad_alloc();
    zip_file_set_dostime(zip.get(), index, 0, kFirstDayOf1980, 0);
  }
  zip_stat_t status;
  if (zip_close(zip.get()) != 0) throw std::bad_alloc();
  std::ignore = zip.release();  // Closing freed it.
  if (zip_source_stat(archive.get(), &status) != 0 || zip_source_open(archive.get()) != 0) throw std::bad_alloc();
  std::string bytes(status.size, 0);
  zip_source_read(archive.get(), bytes.data(), bytes.size());
  zip_source_close(archive.get());
  return bytes;
}

void zip_folder(const Path& folder, const Path& archive) {
  Zip zip = open_zip(archive, ZIP_CREATE | ZIP_TRUNCATE);
  const auto failure = [&] { return RunError("cannot write '{}': {}.", archive.string(), zip_strerror(zip.get())); };
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    zip_source_t* source = zip_source_file(zip.get(), entry.path().c_str(), 0, -1);
    const Path name = entry.path().lexically_relative(folder.parent_path());
    if (source == nullptr || zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8) < 0) {
      zip_source_free(source);
      throw failure();
    }
  }
  if (zip_close(zip.get()) != 0) throw failure();
  std::ignore = zip.release();  // Closing freed it.
  File(archive, File::Mode::kRead).sync();
}

void unzip_files(const Path& archive, const std::set<std::string>& names, const Path& folder, int64_t most_bytes) {
  const Zip zip = open_zip(archive, ZIP_RDONLY);
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    const std::string path = name_of_entry(zip, index);
    const auto name = names.find(path.substr(path.find_last_of("/\\") + 1));
    if (name == names.end()) continue;
    if (exists(folder / *name)) throw damaged(archive, fmt::format("it has two files named {}", *name));
    File file(folder / *name, File::Mode::kWrite);
    unpack(zip, index, archive, most_bytes, [&](std::string_view block) { file.write(block); });
  }
}

}  // namespace nmt
