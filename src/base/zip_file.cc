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
  int code = 0;
  Zip zip(zip_open(archive.c_str(), flags, &code), zip_discard);
  if (zip) return zip;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw UserError("cannot open '{}' as a zip archive: {}.", archive.string(), reason);
}

}  // namespace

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
  const auto damaged = [&](std::string_view reason) {
    return UserError("'{}' is damaged: {}. Download it again.", archive.string(), reason);
  };
  std::vector<char> buffer(size_t{1} << 20U);
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    const char* entry = zip_get_name(zip.get(), index, 0);
    const std::string path = entry != nullptr ? entry : "";
    const auto name = names.find(path.substr(path.find_last_of("/\\") + 1));
    if (name == names.end()) continue;
    if (exists(folder / *name)) throw damaged(fmt::format("it has two files named {}", *name));
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed(zip_fopen_index(zip.get(), index, 0), zip_fclose);
    if (!packed) throw damaged(zip_strerror(zip.get()));
    File file(folder / *name, File::Mode::kWrite);
    while (const zip_int64_t count = zip_fread(packed.get(), buffer.data(), buffer.size())) {
      if (count < 0) throw damaged(zip_file_strerror(packed.get()));
      most_bytes -= count;
      if (most_bytes < 0) throw damaged("it unpacks to more than any model");
      file.write({buffer.data(), static_cast<size_t>(count)});
    }
  }
}

}  // namespace nmt
