#pragma once

#include <cstdint>

#include "base/files.h"

namespace nmt {

// The bytes that this process can still take: the least of the available RAM and of the room in its control groups.
int64_t available_system_memory(const Path& root = "/");

// What tensors may take of that much RAM. The rest is for everything else, in this process and beside it.
int64_t less_system_reserve(int64_t bytes);

// The C library reserves 64 MiB of addresses for each thread's heap. Under `ulimit -v` that may leave none for the next
// thread's stack, so there they all share one heap. Call it before any thread starts.
void share_heap_if_addresses_are_limited();

}  // namespace nmt
