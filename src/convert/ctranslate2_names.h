#pragma once

#include <array>
#include <map>
#include <string>

#include "spec/tensors.h"

namespace nmt {

// For each array of a CTranslate2 Transformer of this shape, our tensor. Tied weights share ours.
std::map<std::string, TensorSpec> ctranslate2_names(const ModelSpec& model, VocabularySizes vocabulary);

// Its numbers for FfnActivation's enumerators.
constexpr std::array<int8_t, 3> kCtranslate2Activations = {0, 3, 2};

}  // namespace nmt
