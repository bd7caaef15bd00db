// The GPUs. Limits are from the CUDA programming guide's table of compute capabilities.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "libraries/simulator.h"

namespace simulator {
namespace {

struct Model {
  const char* name;
  int capability, processors, gibibytes, shared_kib, shared_for_block_kib, threads, blocks;
};

constexpr Model kModels[] = {
    {"2060", 75, 30, 6, 64, 64, 1024, 16},     {"2080Ti", 75, 68, 11, 64, 64, 1024, 16},
    {"3060", 86, 28, 12, 100, 99, 1536, 16},   {"4090", 89, 128, 24, 100, 99, 1536, 24},
    {"5090", 120, 170, 32, 100, 99, 1536, 24},
};

const Model& chosen_model() {
  const char* wanted = std::getenv("GPU_SIM_MODEL");
  for (const Model& model : kModels) {
    if (std::strcmp(model.name, wanted != nullptr ? wanted : "4090") == 0) return model;
  }
  std::fprintf(stderr, "simulator: GPU_SIM_MODEL must be 2060, 2080Ti, 3060, 4090 or 5090\n");
  std::_Exit(70);
}

cudaDeviceProp properties_of(const Model& model) {
  cudaDeviceProp p{};
  const char* name = std::getenv("GPU_SIM_NAME");
  std::snprintf(p.name, sizeof p.name, "%s%s", name != nullptr ? "" : "Simulated RTX ",
                name != nullptr ? name : model.name);
  const long capability = setting("GPU_SIM_CAPABILITY", model.capability);
  p.major = capability / 10;
  p.minor = capability % 10;
  p.multiProcessorCount = setting("GPU_SIM_SMS", model.processors);
  p.totalGlobalMem = setting("GPU_SIM_MIB", model.gibibytes * 1024) * kMiB;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerBlockOptin = setting("GPU_SIM_BLOCK_SHARED_KIB", model.shared_for_block_kib) << 10;
  p.sharedMemPerMultiprocessor = setting("GPU_SIM_SM_SHARED_KIB", model.shared_kib) << 10;
  p.reservedSharedMemPerBlock = capability >= 80 ? 1024 : 0;
  p.maxThreadsPerMultiProcessor = model.threads;
  p.maxBlocksPerMultiProcessor = model.blocks;
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.totalConstMem = 65536;
  p.l2CacheSize = 4 * kMiB;
  p.unifiedAddressing = p.canMapHostMemory = p.concurrentKernels = p.streamPrioritiesSupported = 1;
  p.pciBusID = 1;
  return p;
}

}  // namespace

const cudaDeviceProp& gpu() {
  static const cudaDeviceProp properties = properties_of(chosen_model());
  return properties;
}

}  // namespace simulator
