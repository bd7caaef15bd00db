#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// The candidate that `name` may be a slip for, ignoring ASCII letter case; empty if none is near.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);

// " Did you mean NAME?", or nothing.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

std::string ascii_lowercase(std::string text);

}  // namespace nmt
