#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "base/files.h"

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

// The same entries always give the same bytes.
std::string zip_bytes(const ZipEntries& entries);

}  // namespace nmt
