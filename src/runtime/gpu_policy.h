#pragma once

#include <optional>
#include <string>

#include "base/files.h"

// How much of a GPU to use, and how. Free of CUDA, so that it can be tested anywhere.
namespace nmt {

// Under WSL2 the driver spills into system memory instead of failing, and training crawls.
bool is_wsl(const Path& root = "/");

// The cap on the allocator, from the memory that is free or ours already. On a GPU that spills it is the only bound.
int64_t gpu_limit(int64_t free_bytes, bool spills);

// Our settings for LibTorch's allocator; nothing if the user has made any.
std::optional<std::string> allocator_settings(bool spills, bool has_virtual_memory);

// Why a build for this CUDA, such as "13.0", has no code for the GPU, and what to do. Nothing if it has some.
std::optional<std::string> why_too_old(const std::string& gpu, int capability, const std::string& built_version);

}  // namespace nmt
