// The rest of libcuda.so.1, and NVML. The virtual-memory calls are in memory.cc.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "libraries/simulator.h"

using namespace simulator;

namespace {

CUresult not_implemented() {
  complain("a driver entry point that is not implemented was called");
  std::abort();
}

char context;

}  // namespace

EXPORT cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                                    cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(&not_implemented);
  if (result != nullptr) *result = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

EXPORT cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  std::snprintf(text, size, "0000:%02x:00.0", device + 1);
  return cudaSuccess;
}

EXPORT CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
EXPORT CUresult cuDriverGetVersion(int* version) { return *version = driver_version(), CUDA_SUCCESS; }
EXPORT CUresult cuDeviceGet(CUdevice* device, int index) { return *device = index, CUDA_SUCCESS; }
EXPORT CUresult cuCtxGetCurrent(CUcontext* current) {
  return *current = reinterpret_cast<CUcontext>(&context), CUDA_SUCCESS;
}
EXPORT CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext* current, CUdevice device) {
  int before = 0;
  cudaGetDevice(&before);
  const cudaError_t error = cudaSetDevice(device);
  if (has_context(before)) cudaSetDevice(before);
  return error != cudaSuccess ? static_cast<CUresult>(error) : cuCtxGetCurrent(current);
}

EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  LOCKED;
  return *flags = 0, *active = has_context(device), CUDA_SUCCESS;
}

EXPORT CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = cudaGetErrorString(static_cast<cudaError_t>(error)), CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
      return *value = 0, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return *value = has_virtual_memory(), CUDA_SUCCESS;
    default:
      return static_cast<CUresult>(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
  }
}

// The allocator asks NVML who else holds memory, for its message when it runs out.
constexpr int kNvmlNotSupported = 3;
EXPORT int nvmlInit_v2() { return trace("query\tnvmlInit"), setting("GPU_SIM_NVML_ERROR", 0); }
EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char*, void** device) { return *device = &context, 0; }
EXPORT int nvmlDeviceGetComputeRunningProcesses(void*, unsigned* count, void*) {
  return trace("query\tnvml processes"), *count = 0, 0;
}
EXPORT int nvmlSystemGetCudaDriverVersion_v2(int* version) { return *version = driver_version(), 0; }
EXPORT int nvmlDeviceGetNvLinkRemoteDeviceType() { return kNvmlNotSupported; }
EXPORT int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNvmlNotSupported; }
EXPORT int nvmlDeviceGetGpuFabricInfoV() { return kNvmlNotSupported; }
