#include "backend/cpu/kernel_sets.h"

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

std::vector<const KernelSet*> available_kernel_sets() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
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
