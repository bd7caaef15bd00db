#pragma once

#include "dist/collectives.h"

namespace nmt {

// What training sends between workers. Only the constructor and prove() allocate tensor memory.
class TensorExchange {
 public:
  TensorExchange(const Team& team, c10::Device device, std::unique_ptr<Collectives> collectives, bool in_16_bits);

  // By MPI or NCCL, and proved. NCCL takes its buffers in that first exchange, so call it before measuring memory.
  static std::unique_ptr<TensorExchange> open(const Team& team, c10::Device device, bool in_16_bits);

  // Exchanges values whose result is known, and refuses a transport that gives another.
  void prove();

  void sum_gradients(const Tensor& gradients);
  void sum(const Tensor& values) { collectives_->sum(values); }
  void copy_from_first(const Tensor& values) { collectives_->copy_from_first(values); }

  const Team& team() const { return team_; }

 private:
  const Team& team_;
  c10::Device device_;
  std::unique_ptr<Collectives> collectives_;
  Tensor staging_;  // Bfloat16, whose range is float32's. Undefined if gradients go as they are.
};

// For the watchdog's message, from the first exchange of an update until its result is read.
const char* exchange_activity(c10::Device device);

}  // namespace nmt
