#pragma once

#include <string>
#include <vector>

namespace nmt {

// OpenNMT-tf's recommended settings for a --model_type, as YAML texts of which the later ones win.
std::vector<const char*> auto_config_layers(const std::string& model_type);

}  // namespace nmt
