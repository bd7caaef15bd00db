#pragma once

#include "distributed/process_group.h"
#include "runtime/host_transfer.h"

namespace nmt {

constexpr const char* kNcclRemedy =
    "Run again with NCCL_CUMEM_HOST_ENABLE=0 NCCL_P2P_DISABLE=1, which takes the way through /dev/shm. That needs "
    "room: in Docker, add --shm-size 1g. NCCL_DEBUG=INFO tells more. Across machines, name the network with "
    "NCCL_SOCKET_IFNAME.";
constexpr const char* kMpiRemedy =
    "Across machines, name the network with FI_TCP_IFACE, and open it in the firewall. Or try UCX_TLS=tcp.";

// In-place exchanges of contiguous tensors among all workers. On a GPU they are queued like any other work.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual void all_reduce(const Tensor& values) = 0;  // Float32, float64 or bfloat16. All get the same bits.
  virtual void broadcast(const Tensor& values) = 0;
};

// For the CPU.
std::unique_ptr<Communicator> make_mpi_communicator(const ProcessGroup& workers);

// For the current GPU. nccl.cc implements it in a build that has NCCL, and no_nccl.cc otherwise.
std::unique_ptr<Communicator> make_nccl_communicator(const ProcessGroup& workers);

}  // namespace nmt
