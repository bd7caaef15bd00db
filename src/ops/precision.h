#pragma once

#include <c10/core/ScalarType.h>

#include "runtime/device.h"

namespace nmt {

struct ChosenPrecision {
  c10::ScalarType type = c10::kFloat;  // Of activations and products.
  std::string description;             // Its name, and why.
};

// `capability` is a card's (75 for 7.5), and absent for the CPU.
ChosenPrecision choose_precision(Precision wanted, std::optional<int> capability, bool cpu_multiplies_bfloat16);

ChosenPrecision choose_precision(Precision wanted, const Device& device);

// For this device. Also sets TF32, and logs the choice.
c10::ScalarType settle_precision(const TrainConfig& train, const Device& device);

}  // namespace nmt
