#include "runtime/gpu_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/environment.h"
#include "base/units.h"

namespace nmt {

bool is_wsl(const Path& root) {
  std::string release;
  std::getline(std::ifstream(root / "proc/sys/kernel/osrelease"), release);
  return release.find("icrosoft") != std::string::npos || release.find("WSL") != std::string::npos;
}

int64_t gpu_limit(int64_t free_bytes, bool spills) {
  // The context and cuBLAS exist by now. This is for kernels that load later, and for a desktop that grows: Windows
  // takes its share without a word.
  const int64_t reserve = spills ? kGiB : 512 * kMiB;
  return std::max<int64_t>(0, free_bytes - reserve);
}

std::optional<std::string> allocator_settings(bool spills, bool has_virtual_memory) {
  for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    if (!environment_variable(name).empty()) return std::nullopt;
  }
  // Sizes change with every batch, which fragments fixed segments. Expandable ones are reported to fail under WSL2,
  // and need calls that some virtual GPUs lack.
  return spills || !has_virtual_memory ? "expandable_segments:False" : "expandable_segments:True";
}

std::optional<std::string> why_too_old(const std::string& gpu, int capability, const std::string& built_version) {
  constexpr int kOldestForCuda12 = 60;
  constexpr int kOldestForCuda13 = 75;
  if (capability >= (std::stoi(built_version) >= 13 ? kOldestForCuda13 : kOldestForCuda12)) return std::nullopt;
  return fmt::format("the {} has compute capability {}.{}, for which this build with CUDA {} has no code. {}", gpu,
                     capability / 10, capability % 10, built_version,
                     capability >= kOldestForCuda12
                         ? "It needs the CUDA 12 build: run scripts/install.sh on this machine, which chooses that."
                         : "nmt-train needs a GTX 10 or a newer GPU.");
}

}  // namespace nmt
