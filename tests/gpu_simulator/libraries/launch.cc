// Kernels are registered, checked against the GPU and their own machine code, logged, and executed.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <unordered_map>

#include "libraries/simulator.h"

struct CUkern_st {
  const void* fat_binary = nullptr;
  const char* mangled_name = nullptr;
  int number = 0;  // 0: not loaded yet.
  std::string name;
  simulator::KernelImage image;
  size_t most_dynamic_shared = 0;
  bool has_been_suspected = false;
};

namespace simulator {
namespace {

using Kernel = CUkern_st;
using Kernels = std::unordered_map<const void*, Kernel>;

struct Configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
};

thread_local Configuration configurations[8];
thread_local int configuration_count = 0;

Kernel& loaded(Kernel& kernel) {
  static int count = 0;
  if (kernel.number != 0) return kernel;
  kernel.number = ++count;
  kernel.name = demangle(kernel.mangled_name);
  const KernelImage& image = kernel.image = read_image(kernel.fat_binary, kernel.mangled_name);
  kernel.most_dynamic_shared = gpu().sharedMemPerBlock - image.static_shared;
  const std::string folder = text_setting("GPU_SIM_PTX_DIR");
  trace("kernel\t%d\t%s\tsm_%d\tcompute_%d\t%d\t%zu\t%zu\t%zu\t%s", kernel.number, kernel.name.c_str(),
        image.architecture, ptx_architecture(kernel.fat_binary), image.registers, image.static_shared, image.stack,
        image.code_bytes, folder.empty() ? "" : dump_ptx(kernel.fat_binary, folder).c_str());
  return kernel;
}

Kernel& kernel_of(const void* function) { return loaded(the<Kernels>().at(function)); }

// Each of a processor's four parts has a quarter of the registers, and gives them to warps 256 at a time.
int warps_by_registers(const KernelImage& image) {
  return 4 * (gpu().regsPerMultiprocessor / 4 / ((std::max(image.registers, 1) + 7) / 8 * 256));
}

// Any aligned word of the arguments may be a pointer. Padding and unused array slots hold rubbish, so a hit is a
// suspicion for the trace, not an error.
void audit_arguments(Kernel& kernel, void** arguments) {
  for (size_t i = 0; i < kernel.image.parameter_sizes.size() && !kernel.has_been_suspected; ++i) {
    for (size_t at = 0; at + 8 <= kernel.image.parameter_sizes[i] && !kernel.has_been_suspected; at += 8) {
      char* word = nullptr;
      std::memcpy(static_cast<void*>(&word), static_cast<char*>(arguments[i]) + at, 8);
      const auto address = reinterpret_cast<uintptr_t>(word);
      unsigned char unused = 0;
      const bool stale = is_device(word) && !is_mapped(word, 1);
      const bool host = !is_device(word) && address >> 44 != 0 && address >> 47 == 0 && !is_pinned(word) &&
                        mincore(word - address % 4096, 1, &unused) == 0;
      if (!stale && !host) continue;
      kernel.has_been_suspected = true;
      trace("suspect\t%d\t%s\targument %zu, byte %zu", kernel.number, stale ? "unmapped" : "host", i, at);
    }
  }
}

cudaError_t check(const Kernel& kernel, const Configuration& c) {
  const cudaDeviceProp& p = gpu();
  const uint64_t threads = uint64_t{c.block.x} * c.block.y * c.block.z;
  if (kernel.image.architecture == 0) return cudaErrorNoKernelImageForDevice;
  if (threads == 0 || threads > 1024 || c.block.z > 64 || c.grid.x == 0 || c.grid.y == 0 || c.grid.z == 0 ||
      c.grid.x > unsigned(p.maxGridSize[0]) || c.grid.y > unsigned(p.maxGridSize[1]) ||
      c.grid.z > unsigned(p.maxGridSize[2]))
    return cudaErrorInvalidConfiguration;
  if (c.shared > kernel.most_dynamic_shared || threads > unsigned(kernel.image.most_threads))
    return cudaErrorInvalidValue;
  return int(threads + 31) / 32 > warps_by_registers(kernel.image) ? cudaErrorLaunchOutOfResources : cudaSuccess;
}

cudaError_t launch(Kernel& kernel, const Configuration& c, void** arguments) {
  if (const cudaError_t error = enter("launch")) return error;
  if (const cudaError_t error = check(kernel, c)) {
    complain("%s: <<<(%u,%u,%u), (%u,%u,%u), %zu>>> %.300s", cudaGetErrorString(error), c.grid.x, c.grid.y, c.grid.z,
             c.block.x, c.block.y, c.block.z, c.shared, kernel.name.c_str());
    return fail(error);
  }
  begin_operation(c.stream, kernel.name.c_str());
  if (is_tracing()) {
    trace("launch\t%d\t%u,%u,%u\t%u,%u,%u\t%zu\t%d", kernel.number, c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y,
          c.block.z, c.shared, stream_number(c.stream));
    audit_arguments(kernel, arguments);
  }
  return is_executing() ? execute(kernel.fat_binary, kernel.mangled_name, c.grid, c.block, c.shared, arguments)
                        : cudaSuccess;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

EXPORT void** __cudaRegisterFatBinary(void* wrapper) { return new void*(wrapper); }
EXPORT void __cudaRegisterFatBinaryEnd(void**) {}
EXPORT void __cudaUnregisterFatBinary(void**) {}
EXPORT void __cudaRegisterVar() {}

EXPORT void __cudaRegisterFunction(void** module, const char* function, char*, const char* name) {
  LOCKED;
  the<Kernels>()[function] = {.fat_binary = *module, .mangled_name = name};
}

EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  configurations[configuration_count++] = {grid, block, shared, stream};
  return 0;
}

EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  const Configuration& c = configurations[--configuration_count];
  return *grid = c.grid, *block = c.block, *shared = c.shared, *stream = c.stream, cudaSuccess;
}

EXPORT cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  LOCKED;
  return *kernel = &kernel_of(function), cudaSuccess;
}

EXPORT cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                                      cudaStream_t stream) {
  LOCKED;
  return launch(*kernel, {grid, block, shared, stream}, arguments);
}

EXPORT cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
                                    cudaStream_t stream) {
  LOCKED;
  return launch(kernel_of(function), {grid, block, shared, stream}, arguments);
}

EXPORT cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* function, void** arguments) {
  return cudaLaunchKernel(function, c->gridDim, c->blockDim, arguments, c->dynamicSmemBytes, c->stream);
}

EXPORT cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  LOCKED;
  trace("query\tcudaFuncSetAttribute");
  Kernel& kernel = kernel_of(function);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value + kernel.image.static_shared > gpu().sharedMemPerBlockOptin) {
    complain("%d bytes of shared memory for %.300s", value, kernel.name.c_str());
    return fail(cudaErrorInvalidValue);
  }
  kernel.most_dynamic_shared = value;
  return cudaSuccess;
}

EXPORT cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  LOCKED;
  trace("query\tcudaFuncGetAttributes");
  const Kernel& kernel = kernel_of(function);
  if (kernel.image.architecture == 0) return fail(cudaErrorNoKernelImageForDevice);
  *attributes = {};
  attributes->binaryVersion = kernel.image.architecture;
  // CUB sizes its launches by this, so it must be that of the code that runs.
  const int ptx = ptx_architecture(kernel.fat_binary);
  attributes->ptxVersion = ptx != 0 ? ptx : kernel.image.architecture;
  attributes->numRegs = kernel.image.registers;
  attributes->sharedSizeBytes = kernel.image.static_shared;
  attributes->maxThreadsPerBlock = std::min(kernel.image.most_threads, 32 * warps_by_registers(kernel.image));
  attributes->maxDynamicSharedSizeBytes = kernel.most_dynamic_shared;
  return cudaSuccess;
}

EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                          int threads, size_t shared, unsigned) {
  LOCKED;
  const KernelImage& image = kernel_of(function).image;
  const cudaDeviceProp& p = gpu();
  const size_t all_shared = std::max<size_t>(1, shared + image.static_shared + p.reservedSharedMemPerBlock);
  *blocks =
      std::min({p.maxBlocksPerMultiProcessor, p.maxThreadsPerMultiProcessor / threads,
                warps_by_registers(image) / ((threads + 31) / 32), int(p.sharedMemPerMultiprocessor / all_shared)});
  return cudaSuccess;
}

EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                                 size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0);
}
