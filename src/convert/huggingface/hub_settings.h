#pragma once

#include "base/files.h"

namespace nmt::hf {

// What the environment says, by huggingface_hub's rules.
struct HubSettings {
  HubSettings();

  std::string endpoint;
  std::string token;  // May be empty.
  Path cache;
  std::string offline_variable;  // The one that forbids the network, if any does.
  int64_t seconds_of_silence = 0;
};

}  // namespace nmt::hf
