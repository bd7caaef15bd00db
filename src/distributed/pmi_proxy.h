#pragma once

#include <string_view>

#include "distributed/placement.h"

namespace nmt {

// The socket on which mpiexec or srun serves a worker's MPICH. The worker's supervisor stands in between, since MPICH
// asks for an abort as soon as a connection breaks, and the job would be gone before the worker that died is named.
class PmiProxy {
 public:
  PmiProxy() = default;
  explicit PmiProxy(const Environment& environment);

  int socket() const { return socket_; }  // -1 if there is none.

  // Sends what the worker wrote, but holds back a request to abort.
  void pass_request(std::string_view bytes);
  bool holds_abort() const { return holds_abort_; }

  // Call it when the socket can be read. If the scheduler has hung up, so does this.
  void pass_reply(int worker_socket);

  // Without it, mpiexec waits for ever for a machine that it can no longer reach.
  void abort_job() const;

 private:
  int socket_ = -1;
  bool holds_abort_ = false;
};

}  // namespace nmt
