// NCCL's all-reduce and broadcast among processes of one machine, through rank 0 and local sockets. Unlike the real
// ones, the calls wait for the other ranks.
#include <nccl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <set>

#include "libraries/simulator.h"
#include "ptx/numbers.h"

struct ncclComm {
  int rank = 0;
  std::vector<int> peers;  // Sockets: to each of the others by rank, or else to rank 0.
};

namespace simulator {
namespace {

int listener = -1;
const char* last_nccl_error = "simulated";

// Without peer access, which no GPU here has, NCCL goes through the host's memory. From the driver for CUDA 12.6 on it
// shares that with cuMem calls, and before that for 13.0 they fail between such GPUs.
bool fails_to_share_host_memory() {
  return driver_version() >= 12060 && driver_version() < 13000 && setting("NCCL_CUMEM_HOST_ENABLE", 1) != 0;
}

// The name is abstract, so it leaves no file.
sockaddr_un address_of(const ncclUniqueId& id) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::memcpy(address.sun_path + 1, id.internal, sizeof address.sun_path - 1);
  return address;
}

bool send_all(int socket, const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = send(socket, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

bool receive_all(int socket, void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = recv(socket, static_cast<char*>(data) + done, bytes - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

struct Greeting {
  int rank;
  int gpu;
};

ncclResult_t accept_others(ncclComm& communicator, int size) {
  communicator.peers.resize(size - 1);
  std::set<int> gpus{physical_gpu()};
  for (int others = 1; others < size; ++others) {
    const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    Greeting greeting{};
    if (!receive_all(socket, &greeting, sizeof greeting)) return ncclRemoteError;
    communicator.peers.at(greeting.rank - 1) = socket;
    if (!gpus.insert(greeting.gpu).second) return complain("two ranks share GPU %d", greeting.gpu), ncclInvalidUsage;
  }
  return ncclSuccess;
}

// What all ranks must agree on. On real GPUs a mismatch hangs, or gives wrong values.
struct Collective {
  size_t count;
  ncclDataType_t type;
  int root;  // -1 for a sum.

  bool operator==(const Collective&) const = default;
  size_t bytes() const {
    return count * (type == ncclFloat64 ? 8 : type == ncclFloat32 ? 4 : type == ncclUint8 ? 1 : 2);
  }
};

template <typename T>
void add(char* sums, const char* terms, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    T& sum = reinterpret_cast<T*>(sums)[i];
    sum = ptx::narrow<T>(ptx::widen(sum) + ptx::widen(reinterpret_cast<const T*>(terms)[i]));
  }
}

// `values` are this rank's, and become the result. They are empty when nothing is executed.
ncclResult_t exchange(const ncclComm& communicator, const Collective& call, std::vector<char>& values) {
  if (communicator.rank > 0) {
    const int first = communicator.peers.front();
    const bool worked = send_all(first, &call, sizeof call) && send_all(first, values.data(), values.size()) &&
                        receive_all(first, values.data(), values.size());
    return worked ? ncclSuccess : ncclRemoteError;
  }
  std::vector<char> theirs(values.size());
  for (int rank = 1; const int peer : communicator.peers) {
    Collective other{};
    if (!receive_all(peer, &other, sizeof other)) return ncclRemoteError;
    if (other != call) return complain("rank %d is in another collective than rank 0", rank), ncclInvalidUsage;
    if (!receive_all(peer, theirs.data(), theirs.size())) return ncclRemoteError;
    if (rank++ == call.root) values = theirs;
    if (call.root >= 0 || values.empty()) continue;
    const auto add_typed = call.type == ncclFloat64   ? add<double>
                           : call.type == ncclFloat32 ? add<float>
                           : call.type == ncclFloat16 ? add<ptx::Half>
                                                      : add<ptx::BFloat16>;
    add_typed(values.data(), theirs.data(), call.count);
  }
  const auto answer = [&](int peer) { return send_all(peer, values.data(), values.size()); };
  return std::ranges::all_of(communicator.peers, answer) ? ncclSuccess : ncclRemoteError;
}

ncclResult_t run_collective(const char* name, const void* input, void* output, const Collective& call,
                            const ncclComm& communicator, cudaStream_t stream) {
  LOCKED;
  if (enter("nccl") != cudaSuccess) return ncclUnhandledCudaError;
  if (!communicator.peers.empty() && fails_to_share_host_memory()) {
    last_nccl_error = "Cuda failure 217 'peer access is not supported between these two devices'";
    return ncclUnhandledCudaError;
  }
  const std::set<ncclDataType_t> floating = {ncclFloat64, ncclFloat32, ncclFloat16, ncclBfloat16};
  if (!floating.contains(call.type) && (call.type != ncclUint8 || call.root < 0))
    return complain("%s of type %d is not implemented", name, call.type), ncclInvalidArgument;
  if (!is_mapped(input, call.bytes()) || !is_mapped(output, call.bytes()))
    return complain("%s of memory that is not mapped", name), ncclInvalidArgument;
  begin_operation(stream, name);
  trace("nccl\t%s\t%zu\t%d", name, call.bytes(), stream_number(stream));
  const size_t bytes = is_executing() ? call.bytes() : 0;
  if (!record_access(input, bytes, false) || !record_access(output, bytes, true))
    return fail(cudaErrorLaunchFailure), ncclUnhandledCudaError;
  std::vector<char> values(bytes_of(input), bytes_of(input) + bytes);
  const ncclResult_t result = exchange(communicator, call, values);
  std::ranges::copy(values, bytes_of(output));
  return result;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

EXPORT ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int count = 0;
  *id = {};
  std::snprintf(id->internal, sizeof id->internal, "simulated-nccl-%d-%d", getpid(), ++count);
  const sockaddr_un address = address_of(*id);
  listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool listens =
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 && listen(listener, 64) == 0;
  return listens ? ncclSuccess : ncclSystemError;
}

// Rank 0 must be the process that made the id.
EXPORT ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  if (enter() != cudaSuccess) return ncclUnhandledCudaError;
  *communicator = new ncclComm{rank};
  if (rank == 0) {
    const ncclResult_t result = accept_others(**communicator, size);
    close(listener);
    return result;
  }
  const int first = (*communicator)->peers.emplace_back(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = address_of(id);
  const Greeting greeting{rank, physical_gpu()};
  const bool connects = connect(first, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                        send_all(first, &greeting, sizeof greeting);
  return connects ? ncclSuccess : ncclSystemError;
}

EXPORT ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  for (const int peer : communicator->peers) close(peer);
  return delete communicator, ncclSuccess;
}

EXPORT ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                                  ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (operation != ncclSum) return complain("only ncclSum is implemented"), ncclInvalidArgument;
  return run_collective("ncclAllReduce", input, output, {count, type, -1}, *communicator, stream);
}

EXPORT ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type, int root,
                                  ncclComm_t communicator, cudaStream_t stream) {
  return run_collective("ncclBroadcast", communicator->rank == root ? input : output, output, {count, type, root},
                        *communicator, stream);
}

EXPORT const char* ncclGetLastError(ncclComm_t) { return last_nccl_error; }

EXPORT const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclRemoteError) return "remote process exited or there was a network error";
  return result == ncclUnhandledCudaError ? "unhandled cuda error" : "invalid usage";
}
