#pragma once

#include "base/json.h"

namespace nmt {

// The copy of such a file that OpenNMT-tf keeps in a model_dir.
constexpr const char* kModelDescriptionFile = "model_description.py";

// What OpenNMT-tf's `--model model.py` says.
struct ModelFile {
  std::string model_type = "Transformer";
  Json model = Json::object();  // Keys of the `model` section, over that type's.
  std::vector<Json> recipes;    // What its classes add to --auto_config, the most derived last.
};

// Never runs the file. Refuses all but sizes for a Transformer, by their line, and shows what it has understood.
ModelFile read_model_file(const Path& path);

}  // namespace nmt
