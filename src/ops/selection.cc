#include "ops/selection.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/pulse.h"
#include "kernels/dispatch.h"
#include "ops/routed_ops.h"

namespace nmt {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> paths_kept_portable() {
  std::vector<std::string> paths;
  std::istringstream list(environment("NMT_TRAIN_PORTABLE"));
  for (std::string path; std::getline(list, path, ',');) {
    if (std::ranges::count(kOpsPathNames, path) == 0)
      throw UserError("NMT_TRAIN_PORTABLE names '{}'. Give some of these, with commas: {}.", path,
                      fmt::join(kOpsPathNames, ", "));
    paths.push_back(path);
  }
  return paths;
}

}  // namespace

const kernels::KernelSet* cpu_kernels() {
  const std::string wanted = environment("NMT_TRAIN_KERNELS");
  if (wanted == "portable") return nullptr;
  std::vector<std::string_view> names;
  for (const kernels::KernelSet* set : kernels::available_kernel_sets()) {
    if (wanted.empty() || wanted == set->name) return set;
    names.emplace_back(set->name);
  }
  throw UserError("NMT_TRAIN_KERNELS is '{}'. This processor can run: {}, portable.", wanted, fmt::join(names, ", "));
}

std::vector<FastForm> fast_forms(const OpsUse& use) {
  const kernels::KernelSet* set = cpu_kernels();
  if (set == nullptr) return {};
  if (!use.device.is_cpu()) return card_forms(use);
  FastForm form{make_cpu_ops(*set)};
  for (size_t path = 0; path < kOpsPathNames.size(); ++path) form.paths.push_back(static_cast<OpsPath>(path));
  return {form};
}

SelectedOps select_ops(const std::vector<FastForm>& forms, const OpsUse& use) {
  const std::shared_ptr<Ops> portable = make_portable_ops(use.device);
  const std::vector<std::string> kept_portable = paths_kept_portable();
  Routes routes;
  routes.fill(portable);
  std::vector<PathReport> reports;
  for (size_t index = 0; index < routes.size(); ++index) {
    const auto path = static_cast<OpsPath>(index);
    pulse::beat();
    PathReport& report = reports.emplace_back(PathReport{.path = kOpsPathNames[index]});
    for (const auto& [ops, paths] : forms) {
      if (report.has_passed || std::ranges::count(paths, path) == 0 ||
          std::ranges::count(kept_portable, report.path) > 0)
        continue;
      const auto problem = self_test(path, *ops, use);
      if (problem) report.failures.push_back(fmt::format("{}: {}", ops->name(), *problem));
      if (!problem) routes[index] = ops;
      report.has_passed = !problem;
    }
    if (!report.has_passed && !use.device.is_cpu()) {  // On the CPU, it is the reference itself.
      if (const auto problem = self_test(path, *portable, use)) {
        throw RunError(
            "the self-test of '{}' failed even with LibTorch's own kernels ({}), so this GPU's results can't be "
            "trusted. Update the NVIDIA driver, or use --device cpu.",
            report.path, *problem);
      }
      report.has_passed = true;
    }
    report.form = routes[index]->name();
    for (const std::string& failure : report.failures) {
      log::warning("the self-test of '{}' failed ({}). Using {} for it instead, which is right but slower.",
                   report.path, failure, report.form);
    }
  }
  return {make_routed_ops(routes), reports};
}

}  // namespace nmt
