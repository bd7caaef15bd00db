#pragma once

#include "data/validation_set.h"
#include "distributed/process_group.h"
#include "distributed/tensor_exchange.h"
#include "optim/trainable_model.h"
#include "report/metrics_log.h"
#include "runtime/device.h"
#include "train/setup.h"

// What the workers settle before the first update. For a worker on its own, there is nothing to agree on.
namespace nmt {

// Refuses workers that differ in version, configuration, options, text or kind of device, and lists them in the log.
void confirm_same_job(const ProcessGroup& workers, const Config& config, const RunOptions& options,
                      const Device& device, std::span<const ValidationSet> validation);

// The first worker prepares model_dir, and the others then read it.
TrainingInputs prepare_together(const ProcessGroup& workers, const Config& config, const RunOptions& options,
                                int threads, std::span<const ValidationSet> validation);

// Where `auto` gives unlike devices unlike types, one that all of them have.
Precision common_precision(const ProcessGroup& workers, const DeviceConfig& config, const Device& device);

// Workers apply the same gradients, but unlike processors may round the step differently. This compares checksums of
// their weights. If any differs, all take the first worker's weights, moments and average. It allocates no tensor
// memory.
Event sync_weights(TensorExchange& exchange, TrainableModel& trainable, int64_t step);

}  // namespace nmt
