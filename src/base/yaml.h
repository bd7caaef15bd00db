#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>

namespace nmt {

constexpr int kMaxYamlDepth = 16;

// Expands merge keys (<<). Refuses bad syntax, repeated keys and runaway nesting. `origin` names the text in errors.
YAML::Node parse_yaml(const std::string& text, std::string_view origin);

std::string to_yaml(const YAML::Node& node);

}  // namespace nmt
