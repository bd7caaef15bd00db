#pragma once

#include "base/files.h"

namespace nmt {

// The archive's one top-level entry is the folder.
void zip_folder(const Path& folder, const Path& archive);

}  // namespace nmt
