#pragma once

#include "runtime/host_transfer.h"
#include "workers/team.h"

namespace nmt {

constexpr const char* kNcclRemedy =
    "Run again with NCCL_P2P_DISABLE=1, since direct copies between consumer cards often fail; NCCL_DEBUG=INFO tells "
    "more. Across machines, name the network with NCCL_SOCKET_IFNAME.";
constexpr const char* kMpiRemedy =
    "Across machines, name the network with FI_TCP_IFACE, and open it in the firewall. Or try UCX_TLS=tcp.";

// In-place exchanges of contiguous tensors among all workers. On a card they are queued like any other work.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual void sum(const Tensor& values) = 0;  // Float32, float64 or bfloat16. All get the same bits.
  virtual void copy_from_first(const Tensor& values) = 0;
};

// For the CPU.
std::unique_ptr<Collectives> make_mpi_collectives(const Team& team);

// For the current card. nccl.cc implements it in a build that has NCCL, and no_nccl.cc otherwise.
std::unique_ptr<Collectives> make_nccl_collectives(const Team& team);

}  // namespace nmt
