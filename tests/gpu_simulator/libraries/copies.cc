// cudaMemcpy and cudaMemset.
#include <cstring>

#include "libraries/simulator.h"

namespace simulator {
namespace {

cudaError_t copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream, bool blocks) {
  LOCKED;
  if (const cudaError_t error = enter("copy")) return error;
  if (bytes == 0) return cudaSuccess;
  const bool up = is_device(to);
  const bool down = is_device(from);
  const cudaMemcpyKind actual = up ? (down ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice)
                                   : (down ? cudaMemcpyDeviceToHost : cudaMemcpyHostToHost);
  if ((kind != cudaMemcpyDefault && kind != actual) || (up && !is_mapped(to, bytes)) ||
      (down && !is_mapped(from, bytes))) {
    complain("copy of %zu bytes from %p to %p, kind %d: wrong kind, or unmapped", bytes, from, to, kind);
    return fail(cudaErrorInvalidValue);
  }
  const bool pageable = up != down && !is_pinned(up ? from : to);
  const bool is_download = down && !up;
  trace("copy\t%c2%c%s\t%zu\t%d", down ? 'D' : 'H', up ? 'D' : 'H', pageable ? " pageable" : "", bytes,
        stream_number(stream));
  begin_operation(stream, "a copy");
  if (!is_executing()) {
    if (is_download) std::memset(to, 0, bytes);  // Zeros are valid ids, and pass the checks for overflow.
  } else if (!record_access(from, bytes, false) || !record_access(to, bytes, true) || !is_watched_memory_intact()) {
    return fail(cudaErrorLaunchFailure);
  } else if (is_download && !pageable) {
    deliver_later(to, bytes_of(from), bytes);
  } else {
    std::memmove(bytes_of(to), bytes_of(from), bytes);
    if (up && !down && !pageable) watch_until_read(from, bytes);
  }
  if (blocks) wait_for_stream(stream, "cudaMemcpy");
  return cudaSuccess;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

EXPORT cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy(to, from, bytes, kind, stream, false);
}

EXPORT cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy(to, from, bytes, kind, nullptr, true);
}

EXPORT cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  LOCKED;
  if (const cudaError_t error = enter()) return error;
  if (bytes == 0) return cudaSuccess;
  if (!is_mapped(pointer, bytes)) return complain("memset of unmapped %p", pointer), fail(cudaErrorInvalidValue);
  trace("memset\tmemset\t%zu\t%d", bytes, stream_number(stream));
  begin_operation(stream, "a memset");
  if (!is_executing()) return cudaSuccess;
  if (!record_access(pointer, bytes, true)) return fail(cudaErrorLaunchFailure);
  std::memset(bytes_of(pointer), value, bytes);
  return cudaSuccess;
}

EXPORT cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return cudaMemsetAsync(pointer, value, bytes, nullptr);
}
