#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>

#include "config/config.h"

namespace nmt {

// Expands merge keys (<<). Refuses bad syntax, repeated keys and runaway nesting. `origin` names the text in errors.
YAML::Node parse_yaml(const std::string& text, std::string_view origin);

YAML::Node read_yaml_file(const Path& path);

std::string to_yaml(const YAML::Node& node);

// --auto_config, the files and --set as one tree, in our own keys. Maps merge key by key; any other value replaces the
// earlier one.
// `faults` gets the reason for each key of another toolkit that is refused.
YAML::Node merge_layers(const ConfigSources& sources, std::vector<std::string>& faults);

}  // namespace nmt
