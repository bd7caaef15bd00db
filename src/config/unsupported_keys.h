#pragma once

#include <optional>
#include <string>

namespace nmt {

// For a key that OpenNMT users know but nmt-train lacks: the rest of a sentence that starts with the key.
std::optional<std::string> why_unsupported(const std::string& dotted_key);

}  // namespace nmt
