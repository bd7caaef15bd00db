#include <torch/version.h>

#include "backend/precision.h"
#include "backend/selection.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "distributed/transport.h"
#include "runtime/gpu_policy.h"

namespace nmt {
namespace {

std::string line(std::string_view label, std::string_view text) { return fmt::format("{:<13}{}\n", label, text); }

std::string describe_device(const Device& device) {
  const std::string built = cuda::built_version();
  const std::string driver = cuda::driver_version();
  std::string text = line("Build:", fmt::format("nmt-train {}, {}", NMT_VERSION, describe_libraries()));
  if (!built.empty()) {
    text += line("Driver:", driver.empty() ? "no NVIDIA driver was found"
                                           : fmt::format("runs CUDA up to {}; {}", driver,
                                                         count_of(cuda::device_count(), "visible GPU")));
  }
  text += line("Device:", fmt::format("{}, {}", device.name(), count_of(device.threads(), "thread")));
  if (const auto& gpu = device.gpu()) {
    text += line("GPU:", fmt::format("compute capability {}.{}, {}{}", gpu->capability / 10, gpu->capability % 10,
                                     format_bytes(gpu->total_bytes), is_wsl() ? ", under WSL2" : ""));
    text += line("Allocator:", gpu->allocator_settings);
  }
  return text + line("Memory:", format_bytes(device.memory().default_limit()) + " can be used now");
}

struct Diagnosis {
  std::string text;
  bool healthy = true;  // No self-test failed.
};

Diagnosis run_doctor(const RunOptions& options) {
  const Device device(options.device);
  const ChosenPrecision automatic = choose_precision({.precision = Precision::kAuto}, device);
  Diagnosis diagnosis{describe_device(device) + line("Precision:", "--mixed_precision gives " + automatic.description)};
  for (const auto& [type, name] :
       {std::pair{at::kFloat, "float32"}, {at::kHalf, "float16"}, {at::kBFloat16, "bfloat16"}}) {
    if (device.gpu() && type == at::kBFloat16 && automatic.type != type) continue;
    const Stopwatch stopwatch;
    const BackendUse use{
        .device = device.id(), .type = type, .timed_on = device.gpu() ? std::optional(OpShapes()) : std::nullopt};
    const SelectedBackends selected = select_backends(fast_backends(use), use);
    diagnosis.text += fmt::format("\nSelf-tests in {} ({}):\n", name, format_seconds(stopwatch.seconds()));
    for (const GroupReport& report : selected.reports) {
      diagnosis.text +=
          fmt::format("  {:<11}{}{}\n", report.group, report.backend, report.has_passed ? ": passed" : "");
      if (const auto& timings = report.timings) {
        diagnosis.text += line("", fmt::format("{:.3f} ms with the fast backend, {:.3f} ms with the reference",
                                               1000 * timings->fast, 1000 * timings->reference));
      }
      for (const std::string& failure : report.failures) diagnosis.text += line("", "FAILED: " + failure);
      diagnosis.healthy = diagnosis.healthy && report.failures.empty();
    }
  }
  return diagnosis;
}

}  // namespace

std::string describe_libraries() {
  const std::string cuda = cuda::built_version();
  return fmt::format("LibTorch {}, {}, {}", TORCH_VERSION, cuda.empty() ? "without CUDA" : "CUDA " + cuda,
                     has_mpi() ? "with MPICH" : "without MPI");
}

Command doctor_command() {
  const auto prepare = [](Arguments& given) -> Action {
    return [given] {
      const Diagnosis diagnosis = run_doctor(given.run);
      print(diagnosis.text);
      return diagnosis.healthy ? 0 : 1;
    };
  };
  return {"doctor", "Describe the device, and test the kernels on it", "doctor", {}, prepare};
}

}  // namespace nmt
