#pragma once

#include "base/files.h"

namespace nmt {

// `text` as a gzip or zstd archive if the file's ending asks for one, and otherwise as it is. Archives may be joined.
std::string packed_for(const Path& file, std::string_view text);

}  // namespace nmt
