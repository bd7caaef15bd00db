#pragma once

#include <set>

#include "base/files.h"

namespace nmt {

// The archive's one top-level entry is the folder.
void zip_folder(const Path& folder, const Path& archive);

// Unpacks the entries whose last names are in `names` straight into `folder`, so no path in the archive is ever used.
// Refuses a damaged archive, two entries of one name, and more than `most_bytes` in all.
void unzip_files(const Path& archive, const std::set<std::string>& names, const Path& folder, int64_t most_bytes);

}  // namespace nmt
