#pragma once

#include <cstdint>
#include <string>

namespace nmt {

// What a model would be trained on.
struct Machine {
  std::string name;
  bool has_card = false;
  int64_t memory = 0;  // For tensors.
};

}  // namespace nmt
