#pragma once

#include "optim/offload.h"
#include "optim/optimizer.h"

namespace nmt {

// The bytes that live between updates. All but the last are on the device.
struct RestingMemory {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t optimizer = 0;  // With the moving average, and the room through which offloaded tensors pass.
  int64_t host = 0;

  int64_t on_device() const { return weights + gradients + optimizer; }
};

// Where one level of offloading puts each tensor, for the groups that are frozen now. It needs no tensor memory.
//
// A token table stays on the device with its gradient, since lookups read its master weights, and both ends of the
// model add to that gradient. Biases and norms stay too. All moments and the whole average go to the host.
class OffloadLayout {
 public:
  OffloadLayout(const Parameters& parameters, const Optimizer& optimizer, Offload level)
      : parameters_(parameters), optimizer_(optimizer), level_(level) {}

  Offload level() const { return level_; }
  bool has_master_on_host(const Parameter& parameter) const;
  bool has_gradient_on_host(const Parameter& parameter) const;

  // Adam runs where the master weights lie. On the host, it needs 2 or 6 bytes a weight to cross the bus, where a GPU
  // would need 24 or more. Muon's GEMMs are too much for a processor, so it always runs on the GPU.
  bool steps_on_host(const Parameter& parameter) const;

  int64_t buffer_bytes() const;  // Of each pinned buffer. Workers agree on it, whatever their levels.
  int64_t room_bytes() const;    // On the device, for gradients on their way down, and later for the step.

  RestingMemory resting(c10::DeviceType device) const;
  OffloadCost cost(int64_t micro_batches) const;

 private:
  // Of one parameter.
  struct HostBytes {
    int64_t master = 0;
    int64_t gradient = 0;
    int64_t moments = 0;
    int64_t average = 0;

    int64_t total() const { return master + gradient + moments + average; }
  };

  HostBytes on_host(const Parameter& parameter) const;
  int64_t average_bytes(const Parameter& parameter) const;

  const Parameters& parameters_;
  const Optimizer& optimizer_;
  Offload level_;
};

}  // namespace nmt
