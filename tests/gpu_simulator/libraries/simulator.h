// What the parts of the simulator share. All state is made on first use and never destroyed: other libraries call in
// before this one's constructors and after its destructors.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))
#define LOCKED const std::scoped_lock lock(simulator::big_lock())

namespace simulator {

constexpr size_t kMiB = 1 << 20;

template <typename T>
T& the() {
  static T& value = *new T;
  return value;
}

inline std::recursive_mutex& big_lock() { return the<std::recursive_mutex>(); }

// settings.cc: the environment's GPU_SIM_ variables.
long setting(const char* name, long otherwise);
std::string text_setting(const char* name);
std::vector<std::string> split(const std::string& text, char separator);
bool is_executing();                  // If not, kernels, GEMMs and copies are only checked and logged.
int injected(std::string_view call);  // The error that GPU_SIM_FAIL asks of this call, or 0.
bool is_dropped(std::string_view call);

// gpu_models.cc
const cudaDeviceProp& gpu();
inline int driver_version() { return setting("GPU_SIM_DRIVER", 13000); }  // The newest CUDA that it runs.
inline bool has_virtual_memory() { return setting("GPU_SIM_VIRTUAL_MEMORY", 1) != 0; }
inline int capability() { return 10 * gpu().major + gpu().minor; }

// trace.cc
bool is_tracing();
void trace(const char* format, ...) __attribute__((format(printf, 1, 2)));
void complain(const char* format, ...) __attribute__((format(printf, 1, 2)));  // A broken rule; also on stderr.
bool is_in_range(std::string_view name);                                       // An NVTX range.

// devices.cc
cudaError_t fail(cudaError_t error);  // Also makes it this thread's last error, and keeps a sticky one for good.
cudaError_t enter();                  // Starts each call that needs a context. Gives the sticky error, if there is one.
cudaError_t enter(std::string_view call);  // The same, for a call that GPU_SIM_FAIL can name.
bool has_context(int device);
int physical_gpu();  // The current device's number on the machine, whatever CUDA_VISIBLE_DEVICES says.

// streams.cc. Work is done when it is queued; what is tracked is whether CUDA would have promised that order.
using Operation = uint32_t;  // Numbered from 1, as queued.
int stream_number(cudaStream_t stream);
void begin_operation(cudaStream_t stream, const char* name);
Operation current_operation();
bool precedes_current(Operation operation);
std::string describe(Operation operation);
void wait_for_all(const char* why);
void wait_for_stream(cudaStream_t stream, const char* why);
// The current operation's result reaches `to` when the host has waited for it. Until then `to` holds NaNs.
void deliver_later(void* to, const void* from, size_t bytes);
// The current operation reads this pinned memory, so the host may not change it before it has waited for that.
void watch_until_read(const void* from, size_t bytes);
bool is_watched_memory_intact();  // False, with a complaint, if it has.

// stream_races.cc: the current operation uses this device memory. False, with a complaint, if it races with another.
bool record_access(const void* pointer, size_t bytes, bool writes);
void forget_accesses(const void* pointer, size_t bytes);

// memory.cc
constexpr size_t kAddressSpace = size_t{8} << 40;  // Addresses are never reused, so a stale pointer stays unmapped.
char* reserve_host_addresses(size_t bytes, int protection);
bool is_device(const void* pointer);
size_t device_offset(const void* pointer);
bool is_mapped(const void* pointer, size_t bytes);
bool is_pinned(const void* pointer);
std::span<const char> reachable_range(const void* pointer);  // The mapped or pinned memory around it, if any.
char* bytes_of(const void* pointer);  // Where the host finds what a pointer of either side points at.
char* allocate_uncharged(size_t bytes);
bool charge(size_t bytes);

// fat_binary.cc: what the real machine code says of a kernel.
struct KernelImage {
  int architecture = 0;  // 0: the GPU has no code to run.
  int registers = 0;
  int most_threads = 1024;
  size_t static_shared = 0;
  size_t stack = 0;
  size_t code_bytes = 0;
  std::vector<size_t> parameter_sizes;
};
KernelImage read_image(const void* fat_binary, const std::string& mangled_name);
bool is_programs_own(const void* fat_binary);  // Rather than a shared library's.
int ptx_architecture(const void* fat_binary);  // These two give 0 and nothing if it has no PTX.
std::string read_ptx(const void* fat_binary);
std::string dump_ptx(const void* fat_binary, const std::string& folder);
std::string demangle(const char* name);

// execute.cc
cudaError_t execute(const void* fat_binary, const char* mangled_name, dim3 grid, dim3 block, size_t shared,
                    void** arguments);

}  // namespace simulator
