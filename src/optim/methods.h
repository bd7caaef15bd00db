#pragma once

#include <string>
#include <vector>

#include "optim/options.h"
#include "spec/model_spec.h"

namespace nmt {

// A way to train that takes less memory by changing the arithmetic.
struct Method {
  std::string name;
  StorageConfig storage;
  bool has_lora = false;
  std::string gives_up;

  // As `--set` takes them.
  std::vector<std::string> settings() const;

  // A model that has adapters keeps them.
  ModelSpec apply_to(const ModelSpec& model) const;
};

// The most exact first.
const std::vector<Method>& all_methods();

}  // namespace nmt
