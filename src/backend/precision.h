#pragma once

#include <c10/core/ScalarType.h>

#include "runtime/device.h"

namespace nmt {

struct ChosenPrecision {
  c10::ScalarType type = c10::kFloat;  // Of activations and GEMMs.
  std::string description;             // Its name, and why.
};

// `capability` is a GPU's (75 for 7.5), and absent for the CPU.
ChosenPrecision choose_precision(const DeviceConfig& config, std::optional<int> capability,
                                 bool cpu_multiplies_bfloat16);

ChosenPrecision choose_precision(const DeviceConfig& config, const Device& device);

// For this device. Also sets TF32 and float16 accumulation, which hold for the whole process, and logs the choice.
c10::ScalarType resolve_precision(const DeviceConfig& config, const Device& device);

// For a run that would leave a GPU's tensor cores unused.
void suggest_mixed_precision(const DeviceConfig& config, const Device& device);

}  // namespace nmt
