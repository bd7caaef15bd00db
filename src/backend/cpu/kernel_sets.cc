#include "backend/cpu/kernel_sets.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace nmt::kernels {

namespace generic {
extern const KernelSet kKernelSet;
}
namespace avx2 {
extern const KernelSet kKernelSet;
}
namespace avx512 {
extern const KernelSet kKernelSet;
}

namespace avx512_bf16 {
extern const KernelSet kKernelSet;
}
namespace amx {
extern const KernelSet kKernelSet;
}

std::vector<const KernelSet*> available_kernel_sets() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    // Linux lets a process use the tile registers only after it has asked.
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("amx-bf16") &&
        syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0)
      sets.push_back(&amx::kKernelSet);
    if (__builtin_cpu_supports("avx512bf16")) sets.push_back(&avx512_bf16::kKernelSet);
    sets.push_back(&avx512::kKernelSet);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c"))
    sets.push_back(&avx2::kKernelSet);
#endif
  sets.push_back(&generic::kKernelSet);
  return sets;
}

}  // namespace nmt::kernels
