#pragma once

#include "data/validation_set.h"
#include "runtime/device.h"
#include "train/inputs.h"
#include "workers/team.h"

// What the workers settle before the first update. For a worker on its own, there is nothing to agree on.
namespace nmt {

// Refuses workers that differ in version, configuration, options, text or kind of device, and lists them in the log.
void confirm_same_job(const Team& team, const Config& config, const RunOptions& options, const Device& device,
                      std::span<const ValidationSet> validation);

// The first worker prepares model_dir, and the others then read it.
TrainingInputs prepare_together(const Team& team, const Config& config, const RunOptions& options, int threads,
                                std::span<const ValidationSet> validation);

// Where `auto` gives unlike devices unlike types, one that all of them have.
Precision common_precision(const Team& team, Precision wanted, const Device& device);

}  // namespace nmt
