#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>

#include "base/yaml.h"
#include "config/config.h"

namespace nmt {

YAML::Node read_yaml_file(const Path& path);

struct MergedLayers {
  YAML::Node tree;
  std::vector<std::string> faults;  // The reason for each key of another toolkit that is refused.
  std::optional<std::string> model_type;
  Path model_file;
  bool averages_loss_in_time = false;  // As OpenNMT-tf would read them.
  bool is_movable = false;             // A file has `paths_from: this_file`.
};

// --model, --auto_config, the files and --set as one tree, in our own keys. Maps merge key by key; any other value
// replaces the earlier one.
MergedLayers merge_layers(const ConfigSources& sources);

}  // namespace nmt
