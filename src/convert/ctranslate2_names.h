#pragma once

#include <map>
#include <string>

#include "spec/tensors.h"

namespace nmt {

// One of our tensors, or one of several equal ranges of its rows.
struct TensorPart {
  TensorSpec tensor;
  int64_t index = 0;
  int64_t count = 1;

  std::vector<int64_t> shape_within(std::vector<int64_t> whole) const {
    whole.at(0) /= count;
    return whole;
  }
};

// What each array of a CTranslate2 Transformer of this shape holds. Several may hold the same, as tied weights do.
std::map<std::string, TensorPart> ctranslate2_names(const ModelSpec& model, VocabularySizes vocabulary);

}  // namespace nmt
