#pragma once

#include <cstdint>

#include "base/files.h"

namespace nmt {

// The bytes that this process can still take: the least of the available RAM and of the room in its control groups.
int64_t available_system_memory(const Path& root = "/");

}  // namespace nmt
