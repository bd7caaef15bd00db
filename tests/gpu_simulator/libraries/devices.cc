// The runtime's devices, contexts and errors. All GPUs are of one model, and a process has the memory of one.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "libraries/simulator.h"

namespace simulator {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local int current_device = 0;

struct Devices {
  // As in CUDA, the list ends at an entry that names no GPU. The simulator's UUIDs are GPU-0, GPU-1 and so on.
  Devices() : visible(setting("GPU_SIM_COUNT", 1)) {
    std::iota(visible.begin(), visible.end(), 0);
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    if (list == nullptr) return;
    std::vector<int> listed;
    for (const std::string& entry : split(list, ',')) {
      const auto found = std::ranges::find_if(
          visible, [&](int gpu) { return entry == std::to_string(gpu) || entry == "GPU-" + std::to_string(gpu); });
      if (found == visible.end()) break;
      listed.push_back(*found);
    }
    visible = listed;
  }

  std::vector<int> visible;
  std::set<int> with_context;
  cudaError_t sticky = cudaSuccess;
};

Devices& devices() { return the<Devices>(); }

// The open file stands for the driver's: the simulator's nvidia-smi finds contexts by it.
cudaError_t create_context() {
  if (devices().visible.empty()) return cudaErrorNoDevice;
  if (!charge(setting("GPU_SIM_CONTEXT_MIB", 400) * kMiB)) return cudaErrorMemoryAllocation;
  devices().with_context.insert(current_device);
  memfd_create(("simulated-context-GPU-" + std::to_string(physical_gpu())).c_str(), MFD_CLOEXEC);
  trace("context\t%d", physical_gpu());
  return cudaSuccess;
}

}  // namespace

cudaError_t fail(cudaError_t error) {
  LOCKED;
  for (const cudaError_t fatal :
       {cudaErrorIllegalAddress, cudaErrorMisalignedAddress, cudaErrorAssert, cudaErrorLaunchFailure}) {
    if (error == fatal) devices().sticky = error;
  }
  return last_error = error;
}

cudaError_t enter() {
  LOCKED;
  const cudaError_t error = has_context(current_device) ? devices().sticky : create_context();
  return error == cudaSuccess ? cudaSuccess : fail(error);
}

cudaError_t enter(std::string_view call) {
  if (const cudaError_t error = enter()) return error;
  const int error = injected(call);
  return error == 0 ? cudaSuccess : fail(static_cast<cudaError_t>(error));
}

bool has_context(int device) { return devices().with_context.contains(device); }
int physical_gpu() { return devices().visible.empty() ? -1 : devices().visible[current_device]; }

}  // namespace simulator

using namespace simulator;

EXPORT cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

EXPORT cudaError_t cudaPeekAtLastError() { return devices().sticky != cudaSuccess ? devices().sticky : last_error; }

EXPORT const char* cudaGetErrorString(cudaError_t error) {
  static const auto& texts = *new std::map<cudaError_t, const char*>{
      {cudaSuccess, "no error"},
      {cudaErrorInvalidValue, "invalid argument"},
      {cudaErrorMemoryAllocation, "out of memory"},
      {cudaErrorInvalidConfiguration, "invalid configuration argument"},
      {cudaErrorNoDevice, "no CUDA-capable device is detected"},
      {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
      {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
      {cudaErrorMisalignedAddress, "misaligned address"},
      {cudaErrorAssert, "device-side assert triggered"},
      {cudaErrorLaunchFailure, "unspecified launch failure"},
      {cudaErrorNotSupported, "operation not supported"},
      {cudaErrorLaunchOutOfResources, "too many resources requested for launch"}};
  return texts.contains(error) ? texts.at(error) : "another error";
}

EXPORT const char* cudaGetErrorName(cudaError_t error) {
  thread_local char name[32];
  std::snprintf(name, sizeof name, "cudaError%d", error);
  return name;
}

EXPORT cudaError_t cudaDriverGetVersion(int* version) { return *version = driver_version(), cudaSuccess; }
EXPORT cudaError_t cudaRuntimeGetVersion(int* version) { return *version = 13000, cudaSuccess; }
EXPORT cudaError_t cudaGetDevice(int* device) { return *device = current_device, cudaSuccess; }
EXPORT cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) { return *properties = gpu(), cudaSuccess; }
EXPORT cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return *can = 0, cudaSuccess; }

EXPORT cudaError_t cudaGetDeviceCount(int* count) {
  *count = devices().visible.size();
  return *count > 0 ? cudaSuccess : fail(cudaErrorNoDevice);
}

// Since CUDA 12, this creates the device's context.
EXPORT cudaError_t cudaSetDevice(int device) {
  LOCKED;
  if (device < 0 || device >= std::ssize(devices().visible)) return fail(cudaErrorInvalidDevice);
  current_device = device;
  return has_context(device) ? cudaSuccess : enter();
}

EXPORT cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const cudaDeviceProp& p = gpu();
  static const auto& values =
      *new std::map<cudaDeviceAttr, size_t>{{cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
                                            {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
                                            {cudaDevAttrMaxSharedMemoryPerBlock, p.sharedMemPerBlock},
                                            {cudaDevAttrWarpSize, p.warpSize},
                                            {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
                                            {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
                                            {cudaDevAttrComputeCapabilityMajor, p.major},
                                            {cudaDevAttrComputeCapabilityMinor, p.minor},
                                            {cudaDevAttrMaxSharedMemoryPerMultiprocessor, p.sharedMemPerMultiprocessor},
                                            {cudaDevAttrMaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin}};
  if (!values.contains(attribute))
    return complain("device attribute %d is not implemented", attribute), fail(cudaErrorInvalidValue);
  return *value = values.at(attribute), cudaSuccess;
}
