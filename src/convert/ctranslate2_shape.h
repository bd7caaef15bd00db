#pragma once

#include <optional>

#include "convert/ctranslate2_file.h"
#include "spec/model_spec.h"

namespace nmt {

// What a model.bin says of its Transformer.
struct ImportedShape {
  ModelSpec config;          // Without sharing, which only the weights can tell.
  std::string source_table;  // The name of the encoder's embeddings.
  float source_scale = 1;    // What the embeddings are multiplied by, over our factor.
  float target_scale = 1;
  float output_scale = 1;         // What the decoder's output is multiplied by.
  bool starts_from_zero = false;  // The decoder's first input is zeros, as in Marian.
};

// Refuses, by name, the features that our model lacks. `epsilon` is config.json's.
ImportedShape read_imported_shape(ct2::Reader& file, std::optional<double> epsilon);

// One number of `side`. Older files have one for both sides.
std::optional<double> read_setting(ct2::Reader& file, const std::string& side, const std::string& name);

}  // namespace nmt
