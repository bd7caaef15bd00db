#pragma once

#include "distributed/communicator.h"

namespace nmt {

// What training sends between workers. Only the constructor and prove() allocate tensor memory.
class TensorExchange {
 public:
  TensorExchange(const ProcessGroup& workers, c10::Device device, std::unique_ptr<Communicator> communicator,
                 bool in_16_bits);

  // By MPI or NCCL, and proved. NCCL takes its buffers in that first exchange, so call it before measuring memory.
  static std::unique_ptr<TensorExchange> open(const ProcessGroup& workers, c10::Device device, bool in_16_bits);

  // Exchanges values whose result is known, and refuses a transport that gives another.
  void prove();

  void all_reduce_gradients(const Tensor& gradients);
  void all_reduce(const Tensor& values) { communicator_->all_reduce(values); }
  void broadcast(const Tensor& values) { communicator_->broadcast(values); }

  const ProcessGroup& workers() const { return workers_; }

 private:
  const ProcessGroup& workers_;
  c10::Device device_;
  std::unique_ptr<Communicator> communicator_;
  Tensor staging_;  // Bfloat16, whose range is float32's. Undefined if gradients go as they are.
};

// For the watchdog's message, from the first exchange of an update until its result is read.
const char* exchange_activity(c10::Device device);

}  // namespace nmt
