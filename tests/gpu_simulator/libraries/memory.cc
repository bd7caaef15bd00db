// Device memory. Its addresses are PROT_NONE, so that the host faults if it touches one. The bytes live in a second,
// lazily committed window, which only the simulator reaches.
#include <cuda.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "libraries/simulator.h"
#include "ptx/global_memory.h"

namespace simulator {
namespace {

constexpr size_t kPage = 2 * kMiB;

using Ranges = std::map<const char*, size_t>;

struct Memory {
  char* addresses = reserve_host_addresses(kAddressSpace, PROT_NONE);
  char* bytes = reserve_host_addresses(kAddressSpace, PROT_READ | PROT_WRITE);
  size_t next = 0;
  size_t used = 0;
  size_t pinned_bytes = 0;
  Ranges accessible, reservations, mappings, allocations, pinned;
  std::map<CUmemGenericAllocationHandle, size_t> handles;
  CUmemGenericAllocationHandle last_handle = 0;
};

Memory& memory() { return the<Memory>(); }
size_t whole_pages(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }
char* backing(const void* pointer) { return memory().bytes + device_offset(pointer); }

char* take_addresses(size_t bytes) {
  if (memory().next + whole_pages(bytes) + kPage > kAddressSpace) std::abort();
  char* start = memory().addresses + memory().next;
  memory().next += whole_pages(bytes) + kPage;
  return start;
}

bool covers(const Ranges& ranges, const void* pointer, size_t bytes) {
  const char* at = static_cast<const char*>(pointer);
  const char* end = at + bytes;
  auto range = ranges.upper_bound(at);
  if (range == ranges.begin()) return false;
  for (--range; range != ranges.end() && range->first <= at; ++range) {
    at = std::max(at, range->first + range->second);
    if (at >= end) return true;
  }
  return false;
}

// Neighbours are merged, so that checking a large tensor is one look-up.
void allow(const char* start, size_t bytes) {
  if (is_executing()) std::memset(backing(start), ptx::kPoison, bytes);
  Ranges& ranges = memory().accessible;
  if (const auto after = ranges.find(start + bytes); after != ranges.end()) {
    bytes += after->second;
    ranges.erase(after);
  }
  const auto next = ranges.lower_bound(start);
  if (next != ranges.begin() && std::prev(next)->first + std::prev(next)->second == start) {
    std::prev(next)->second += bytes;
  } else {
    ranges[start] = bytes;
  }
}

void forbid(const char* start, size_t bytes) {
  madvise(backing(start), bytes, MADV_DONTNEED);
  forget_accesses(start, bytes);
  Ranges& ranges = memory().accessible;
  if (!covers(ranges, start, bytes)) return;
  const auto [first, size] = *std::prev(ranges.upper_bound(start));
  ranges.erase(first);
  if (first < start) ranges[first] = start - first;
  if (start + bytes < first + size) ranges[start + bytes] = first + size - (start + bytes);
}

// GPU_SIM_RIVAL_MIB appear on the GPU from the GPU_SIM_RIVAL_AT-th operation on, as another program's would.
size_t rival_bytes() {
  static const size_t bytes = setting("GPU_SIM_RIVAL_MIB", 0) * kMiB;
  static const long from = setting("GPU_SIM_RIVAL_AT", 0);
  return current_operation() >= from ? bytes : 0;
}

size_t free_bytes() {
  const size_t taken = memory().used + rival_bytes();
  return taken < gpu().totalGlobalMem ? gpu().totalGlobalMem - taken : 0;
}

}  // namespace

char* reserve_host_addresses(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes + kPage, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) std::abort();
  madvise(start, bytes, MADV_DONTDUMP);
  return reinterpret_cast<char*>(whole_pages(reinterpret_cast<uintptr_t>(start)));
}

size_t device_offset(const void* pointer) { return static_cast<const char*>(pointer) - memory().addresses; }
bool is_device(const void* pointer) {
  return pointer >= memory().addresses && pointer < memory().addresses + kAddressSpace;
}
bool is_mapped(const void* pointer, size_t bytes) { return covers(memory().accessible, pointer, bytes); }
bool is_pinned(const void* pointer) { return covers(memory().pinned, pointer, 1); }

std::span<const char> reachable_range(const void* pointer) {
  const Ranges& ranges = is_device(pointer) ? memory().accessible : memory().pinned;
  if (!covers(ranges, pointer, 1)) return {};
  const auto [start, size] = *std::prev(ranges.upper_bound(static_cast<const char*>(pointer)));
  return {start, size};
}

char* bytes_of(const void* pointer) {
  return is_device(pointer) ? backing(pointer) : static_cast<char*>(const_cast<void*>(pointer));
}

char* allocate_uncharged(size_t bytes) {
  char* start = take_addresses(bytes);
  allow(start, bytes);
  return start;
}

bool charge(size_t bytes) {
  if (bytes > free_bytes()) return false;
  memory().used += bytes;
  return true;
}

}  // namespace simulator

using namespace simulator;

EXPORT cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  LOCKED;
  if (const cudaError_t error = enter("malloc")) return error;
  const bool fits = charge(whole_pages(bytes));
  trace("memory\tcudaMalloc%s\t%zu", fits ? "" : " refused", bytes);
  if (!fits) return fail(cudaErrorMemoryAllocation);
  char* start = allocate_uncharged(bytes);
  memory().allocations[start] = bytes;
  *pointer = start;
  return cudaSuccess;
}

EXPORT cudaError_t cudaFree(void* pointer) {
  LOCKED;
  if (const cudaError_t error = enter()) return error;
  if (pointer == nullptr) return cudaSuccess;
  const auto node = memory().allocations.extract(static_cast<char*>(pointer));
  if (node.empty()) return complain("cudaFree of unknown %p", pointer), fail(cudaErrorInvalidValue);
  trace("memory\tcudaFree\t%zu", node.mapped());
  wait_for_all("cudaFree");
  forbid(node.key(), node.mapped());
  memory().used -= whole_pages(node.mapped());
  return cudaSuccess;
}

EXPORT cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  LOCKED;
  if (const cudaError_t error = enter()) return error;
  static const size_t most = setting("GPU_SIM_PINNED_KIB", 1L << 30) << 10;
  const bool fits = memory().pinned_bytes + bytes <= most;
  trace("memory\tcudaHostAlloc%s\t%zu", fits ? "" : " refused", bytes);
  if (!fits || posix_memalign(pointer, 512, bytes) != 0) return fail(cudaErrorMemoryAllocation);
  if (is_executing()) std::memset(*pointer, ptx::kPoison, bytes);
  memory().pinned_bytes += memory().pinned[static_cast<char*>(*pointer)] = bytes;
  return cudaSuccess;
}

EXPORT cudaError_t cudaFreeHost(void* pointer) {
  LOCKED;
  const auto node = memory().pinned.extract(static_cast<char*>(pointer));
  if (node.empty()) return fail(cudaErrorInvalidValue);
  wait_for_all("cudaFreeHost");
  memory().pinned_bytes -= node.mapped();
  std::free(pointer);
  return cudaSuccess;
}

EXPORT cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  LOCKED;
  if (const cudaError_t error = enter()) return error;
  trace("query\tcudaMemGetInfo");
  *free = free_bytes();
  *total = gpu().totalGlobalMem;
  return cudaSuccess;
}

EXPORT cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  LOCKED;
  *attributes = {};
  attributes->type = is_device(pointer)   ? cudaMemoryTypeDevice
                     : is_pinned(pointer) ? cudaMemoryTypeHost
                                          : cudaMemoryTypeUnregistered;
  return cudaGetDevice(&attributes->device);
}

// The driver's virtual memory, which expandable segments use. A page's bytes don't survive being unmapped.

EXPORT CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                              CUmemAllocationGranularity_flags) {
  *granularity = kPage;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAddressReserve(CUdeviceptr* pointer, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
  if (!has_virtual_memory()) return CUDA_ERROR_NOT_SUPPORTED;
  LOCKED;
  if (bytes % kPage != 0) return complain("reservation of %zu bytes", bytes), CUDA_ERROR_INVALID_VALUE;
  trace("memory\tcuMemAddressReserve\t%zu", bytes);
  char* start = take_addresses(bytes);
  memory().reservations[start] = bytes;
  *pointer = reinterpret_cast<CUdeviceptr>(start);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAddressFree(CUdeviceptr pointer, size_t) {
  LOCKED;
  return memory().reservations.erase(reinterpret_cast<char*>(pointer)) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORT CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                            unsigned long long) {
  LOCKED;
  if (const cudaError_t error = enter()) return static_cast<CUresult>(error);
  if (bytes % kPage != 0) return complain("cuMemCreate of %zu bytes", bytes), CUDA_ERROR_INVALID_VALUE;
  if (properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_FABRIC)
    return CUDA_ERROR_NOT_SUPPORTED;  // Not on GeForce.
  const bool fits = charge(bytes);
  trace("memory\tcuMemCreate%s\t%zu", fits ? "" : " refused", bytes);
  if (!fits) return CUDA_ERROR_OUT_OF_MEMORY;
  memory().handles[*handle = ++memory().last_handle] = bytes;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  LOCKED;
  const auto node = memory().handles.extract(handle);
  if (node.empty()) return complain("cuMemRelease of an unknown handle"), CUDA_ERROR_INVALID_VALUE;
  trace("memory\tcuMemRelease\t%zu", node.mapped());
  memory().used -= node.mapped();
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
                         unsigned long long) {
  LOCKED;
  const char* start = reinterpret_cast<char*>(pointer);
  if (const int error = injected("map")) return static_cast<CUresult>(error);
  if (!memory().handles.contains(handle) || !covers(memory().reservations, start, bytes) ||
      covers(memory().mappings, start, 1))
    return complain("cuMemMap at %p", start), CUDA_ERROR_INVALID_VALUE;
  memory().mappings[start] = bytes;
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc*, size_t) {
  LOCKED;
  const char* start = reinterpret_cast<char*>(pointer);
  if (!covers(memory().mappings, start, bytes))
    return complain("cuMemSetAccess at %p", start), CUDA_ERROR_INVALID_VALUE;
  if (!is_mapped(start, bytes)) allow(start, bytes);
  return CUDA_SUCCESS;
}

EXPORT CUresult cuMemUnmap(CUdeviceptr pointer, size_t bytes) {
  LOCKED;
  const char* start = reinterpret_cast<char*>(pointer);
  Ranges& mappings = memory().mappings;
  if (!covers(mappings, start, bytes)) return complain("cuMemUnmap at %p", start), CUDA_ERROR_INVALID_VALUE;
  mappings.erase(mappings.lower_bound(start), mappings.lower_bound(start + bytes));
  forbid(start, bytes);
  return CUDA_SUCCESS;
}
