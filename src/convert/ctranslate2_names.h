#pragma once

#include <array>
#include <map>
#include <string>

#include "spec/model_spec.h"

namespace nmt {

// For each array of a CTranslate2 Transformer of this shape, our name for it. Tied weights share ours.
std::map<std::string, std::string> ctranslate2_names(const ModelSpec& model);

// Its numbers for FfnActivation's enumerators.
constexpr std::array<int8_t, 3> kCtranslate2Activations = {0, 3, 2};

}  // namespace nmt
