#include <torch/version.h>

#include "base/stopwatch.h"
#include "base/units.h"
#include "commands/commands.h"
#include "ops/precision.h"
#include "ops/selection.h"
#include "runtime/card_policy.h"
#include "workers/link.h"

namespace nmt {
namespace {

std::string line(std::string_view label, std::string_view text) { return fmt::format("{:<13}{}\n", label, text); }

std::string describe_device(const Device& device) {
  const std::string built = cuda::built_version();
  const std::string driver = cuda::driver_version();
  std::string text = line("Build:", fmt::format("nmt-train {}, {}", NMT_VERSION, describe_libraries()));
  if (!built.empty()) {
    text += line("Driver:", driver.empty()
                                ? "no NVIDIA driver was found"
                                : fmt::format("runs CUDA up to {}; {} usable card(s)", driver, cuda::device_count()));
  }
  text += line("Device:", fmt::format("{}, {} threads", device.name(), device.threads()));
  if (const auto& card = device.card()) {
    text += line("Card:", fmt::format("compute capability {}.{}, {}{}", card->capability / 10, card->capability % 10,
                                      format_bytes(card->total_bytes), is_wsl() ? ", under WSL2" : ""));
    text += line("Allocator:", card->allocator_settings);
  }
  return text + line("Memory:", format_bytes(device.memory().default_limit()) + " can be used now");
}

}  // namespace

std::string describe_libraries() {
  const std::string cuda = cuda::built_version();
  return fmt::format("LibTorch {}, {}, {}", TORCH_VERSION, cuda.empty() ? "without CUDA" : "CUDA " + cuda,
                     has_mpi() ? "with MPICH" : "without MPI");
}

Machine describe_machine(const RunOptions& options) {
  const Device device(options);
  return {device.name(), device.card().has_value(), device.memory().default_limit()};
}

Diagnosis run_doctor(const RunOptions& options) {
  const Device device(options);
  const ChosenPrecision automatic = choose_precision(Precision::kAuto, device);
  Diagnosis diagnosis{describe_device(device) + line("Precision:", "--mixed_precision gives " + automatic.description)};
  for (const auto& [type, name] :
       {std::pair{at::kFloat, "float32"}, {at::kHalf, "float16"}, {at::kBFloat16, "bfloat16"}}) {
    if (device.card() && type == at::kBFloat16 && automatic.type != type) continue;
    const Stopwatch stopwatch;
    const OpsUse use{device.id(), type};
    const SelectedOps selected = select_ops(fast_forms(use), use);
    diagnosis.text += fmt::format("\nSelf-tests in {} ({}):\n", name, format_seconds(stopwatch.seconds()));
    for (const PathReport& report : selected.reports) {
      diagnosis.text += fmt::format("  {:<11}{}{}\n", report.path, report.form, report.has_passed ? ": passed" : "");
      for (const std::string& failure : report.failures) diagnosis.text += line("", "FAILED: " + failure);
      diagnosis.healthy = diagnosis.healthy && report.failures.empty();
    }
  }
  return diagnosis;
}

}  // namespace nmt
