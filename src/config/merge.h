#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>

#include "base/yaml.h"
#include "config/config.h"

namespace nmt {

YAML::Node read_yaml_file(const Path& path);

// --auto_config, the files and --set as one tree, in our own keys. Maps merge key by key; any other value replaces the
// earlier one.
// `faults` gets the reason for each key of another toolkit that is refused.
YAML::Node merge_layers(const ConfigSources& sources, std::vector<std::string>& faults);

}  // namespace nmt
