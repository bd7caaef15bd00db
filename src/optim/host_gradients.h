#pragma once

#include "optim/offload_layout.h"
#include "runtime/staging.h"

namespace nmt {

// Gradients that are summed in the host's memory. Backward writes each sublayer's into a ring on the device, from which
// they are copied and added while it goes on with the next. Each sublayer always has the same place in the ring, so the
// modules' tensors never change.
class HostGradients {
 public:
  // `room` is bytes on the device.
  HostGradients(const Parameters& parameters, const OffloadLayout& layout, const Tensor& room, Staging& staging);

  // Both are undefined for a gradient that stays on the device.
  Tensor place_in_ring(const Parameter& parameter) const;
  Tensor sums_of(const Parameter& parameter) const;

  const Tensor& sums() const { return sums_; }

  // Sends off the sublayer before, and waits until this one's place is free.
  void enter(const ParameterGroup& group);

  // Sends off the last one. Never waits.
  void leave();

  // Makes the sums complete.
  void finish();

  // Forgets the sums, and whatever is under way.
  void discard();

 private:
  struct Sublayer {
    int64_t size = 0;
    int64_t in_ring = 0;  // These two are offsets.
    int64_t in_sums = 0;
    Staging::Ticket ticket = 0;
    bool has_sums = false;  // If not, their memory holds anything, and the first copy replaces that.
  };

  Staging& staging_;
  int64_t floats_in_a_buffer_;
  Tensor ring_;
  Tensor sums_;
  std::map<const ParameterGroup*, Sublayer> sublayers_;
  std::map<const Parameter*, int64_t> offsets_;  // In its sublayer.
  Sublayer* current_ = nullptr;
};

}  // namespace nmt
