#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

// The keys of OpenNMT-tf, of its first version and of OpenNMT-py that nmt-train has under another name, or not at all.
namespace nmt {

// Moves each to our key, drops it with a note, or refuses it with the reason. `user` holds no --auto_config values.
// Returns the reasons.
std::vector<std::string> translate_foreign_keys(YAML::Node user, bool auto_config);

// In dotted form.
std::vector<std::string> foreign_keys();

}  // namespace nmt
