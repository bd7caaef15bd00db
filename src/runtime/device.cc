#include "runtime/device.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>

#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "runtime/arena.h"
#include "runtime/gpu_failure.h"
#include "runtime/gpu_policy.h"

namespace nmt {
namespace {

std::optional<std::string> why_unusable(int gpu) {
  return why_too_old(cuda::name_of(gpu), cuda::capability_of(gpu), cuda::built_version());
}

std::optional<int> choose_gpu(const std::string& request) {
  if (request == "cpu") return std::nullopt;
  if (request == "auto") {
    if (cuda::device_count() > 0) {
      const auto problem = why_unusable(0);
      if (!problem) return 0;
      log::warning("this runs on the CPU, since {}", *problem);
    } else if (!cuda::driver_version().empty()) {
      log::warning(
          "no GPU is usable, so this runs on the CPU. The driver runs CUDA up to {}, and this build needs {}. Check "
          "nvidia-smi and CUDA_VISIBLE_DEVICES.",
          cuda::driver_version(), cuda::built_version());
    }
    return std::nullopt;
  }
  int index = 0;
  constexpr std::string_view kNumbered = "cuda:";
  if (request.starts_with(kNumbered))
    std::from_chars(&request[kNumbered.size()], request.data() + request.size(), index);
  if (index < 0 || (request != "cuda" && request != fmt::format("{}{}", kNumbered, index))) {
    throw UserError("--device is '{}', but it must be auto, cpu, cuda or cuda:N.", request);
  }
  if (cuda::built_version().empty()) {
    throw UserError("this nmt-train was built without CUDA. Use --device cpu, or run scripts/build.sh --cuda.");
  }
  if (index >= cuda::device_count()) {
    throw UserError("--device {}: found {}. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu.", request,
                    count_of(cuda::device_count(), "NVIDIA GPU"));
  }
  if (const auto problem = why_unusable(index))
    throw UserError("{} Or use --device cpu, without --num_gpus.", *problem);
  return index;
}

}  // namespace

Device::Device(const DeviceRequest& request, Neighbours neighbours) : neighbours_(neighbours), memory_(&cpu_arena()) {
  if (request.threads > 0) {
    at::set_num_threads(request.threads);
  } else if (neighbours.on_cores > 1 && std::getenv("OMP_NUM_THREADS") == nullptr) {
    at::set_num_threads(std::max(1, at::get_num_threads() / neighbours.on_cores));
  }
  threads_ = at::get_num_threads();
  if (const auto index = choose_gpu(request.name)) {
    gpu_failure::start_watching();
    const cuda::Gpu& gpu = gpu_.emplace(cuda::open_gpu(*index));
    id_ = c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(*index));
    name_ = fmt::format("cuda:{} ({})", *index, gpu.name);
    memory_ = gpu.memory;
  }
}

void Device::limit_memory(std::optional<int64_t> configured) {
  configured_limit_ = configured;
  host_share_ = cpu_arena().default_limit() / neighbours_.on_machine;
  const int64_t free = memory_->default_limit() / (gpu_ ? 1 : neighbours_.on_machine);
  if (configured && *configured > free) {
    log::warning("train.memory_limit is {}, but only {} can be spared now, so that is the limit.",
                 format_bytes(*configured), format_bytes(free));
  }
  memory_->set_limit(std::min(free, configured.value_or(free)));
}

int64_t Device::host_limit() const { return std::min(host_share_, cpu_arena().default_limit()); }

void Device::synchronize() const {
  if (!id_.is_cpu()) at::accelerator::synchronizeDevice(id_.index());
}

}  // namespace nmt
