#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "base/files.h"

struct zip;

namespace nmt {

// The archive's one top-level entry is the folder.
void zip_folder(const Path& folder, const Path& archive);

// Unpacks the entries whose last names are in `names` straight into `folder`, so no path in the archive is ever used.
// Refuses a damaged archive, two entries of one name, and more than `most_bytes` in all.
void unzip_files(const Path& archive, const std::set<std::string>& names, const Path& folder, int64_t most_bytes);

using ZipEntries = std::map<std::string, std::string>;  // Content by name.

// Gives the name under which to keep an entry, or nothing.
using EntryChooser = std::function<std::optional<std::string>(const std::string& name)>;

ZipEntries unzip_file(const Path& archive, const EntryChooser& choose, int64_t most_bytes);
ZipEntries unzip_bytes(std::string_view archive, const EntryChooser& choose, int64_t most_bytes);

// For entries that are too large to hold whole.
class ZipReader {
 public:
  explicit ZipReader(Path archive);

  const std::map<std::string, int64_t>& sizes() const { return sizes_; }  // By the entries' names.

  // Hands over a range of an entry in blocks, which are multiples of 8 bytes but for the last. The checksum is
  // verified if the range is the whole entry.
  void read(const std::string& name, int64_t offset, int64_t size,
            const std::function<void(std::string_view)>& take) const;

 private:
  Path archive_;
  std::shared_ptr<zip> zip_;
  std::map<std::string, int64_t> sizes_;
};

// The same entries always give the same bytes.
std::string zip_bytes(const ZipEntries& entries);

}  // namespace nmt
