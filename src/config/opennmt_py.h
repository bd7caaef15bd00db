#pragma once

#include <yaml-cpp/yaml.h>

namespace nmt {

// Refuses a configuration of OpenNMT-py or of its successor Eole, with its equivalent in our keys.
void refuse_opennmt_py(const YAML::Node& config);

}  // namespace nmt
