#include "base/zip_file.h"

#include <zip.h>

#include <memory>
#include <tuple>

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

}  // namespace nmt
