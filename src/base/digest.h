#pragma once

#include <string>

#include "base/files.h"

// What OpenSSL computes for us.
namespace nmt {

// In hexadecimal digits.
std::string sha256_of(const Path& file);
std::string git_blob_id_of(const Path& file);

std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);  // Empty if it is not base64.

}  // namespace nmt
