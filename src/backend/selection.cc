#include "backend/selection.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <sstream>

#include "backend/cpu/kernel_sets.h"
#include "backend/dispatcher.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/liveness.h"
#include "base/log.h"

namespace nmt {
namespace {

constexpr auto kReluGroup = static_cast<size_t>(OpGroup::kRelu);

std::vector<std::string> groups_kept_on_reference() {
  std::vector<std::string> groups;
  std::istringstream list(environment_variable("NMT_TRAIN_PORTABLE"));
  for (std::string group; std::getline(list, group, ',');) {
    if (std::ranges::count(kOpGroupNames, group) == 0)
      throw UserError("NMT_TRAIN_PORTABLE names '{}'. Give some of these, with commas: {}.", group,
                      fmt::join(kOpGroupNames, ", "));
    groups.push_back(group);
  }
  return groups;
}

// It is tested and timed as a whole with the groups that were chosen before it, against those alone.
GroupReport choose_relu(const std::shared_ptr<Backend>& candidate, const BackendUse& use, BackendTimer& timer,
                        Routes& routes) {
  GroupReport report{.group = kOpGroupNames[kReluGroup], .backend = "a pass of its own"};
  const std::shared_ptr<Backend> reference = routes[kReluGroup];
  const auto apart = make_dispatcher(routes, reference);
  Routes with_candidate = routes;
  with_candidate[kReluGroup] = candidate;
  const auto fused = make_dispatcher(with_candidate, reference);
  if (const auto problem = self_test(OpGroup::kRelu, *fused, use)) {
    report.failures.push_back(fmt::format("{}: {}", candidate->name(), *problem));
    return report;
  }
  report.has_passed = true;
  report.timings = timer.compare(OpGroup::kRelu, *fused, *apart);
  if (report.timings && report.timings->favour_reference()) return report;
  routes = with_candidate;
  report.backend = candidate->name();
  return report;
}

}  // namespace

const kernels::KernelSet* cpu_kernels() {
  const std::string wanted = environment_variable("NMT_TRAIN_KERNELS");
  if (wanted == "reference") return nullptr;
  std::vector<std::string_view> names;
  for (const kernels::KernelSet* set : kernels::available_kernel_sets()) {
    if (wanted.empty() || wanted == set->name) return set;
    names.emplace_back(set->name);
  }
  throw UserError("NMT_TRAIN_KERNELS is '{}'. This processor can run: {}, reference.", wanted, fmt::join(names, ", "));
}

std::vector<FastBackend> fast_backends(const BackendUse& use) {
  const kernels::KernelSet* set = cpu_kernels();
  if (set == nullptr) return {};
  if (!use.device.is_cpu()) return cuda_backends(use);
  FastBackend backend{make_cpu_backend(*set)};
  for (size_t group = 0; group < kReluGroup; ++group) backend.groups.push_back(static_cast<OpGroup>(group));
  return {backend};
}

SelectedBackends select_backends(const std::vector<FastBackend>& candidates, const BackendUse& use) {
  const std::shared_ptr<Backend> reference = make_reference_backend(use.device);
  const std::vector<std::string> kept_on_reference = groups_kept_on_reference();
  Routes routes;
  routes.fill(reference);
  std::vector<GroupReport> reports;
  BackendTimer timer(use);
  for (size_t index = 0; index < kReluGroup; ++index) {
    const auto group = static_cast<OpGroup>(index);
    liveness::tick();
    GroupReport& report = reports.emplace_back(GroupReport{.group = kOpGroupNames[index]});
    for (const auto& [backend, groups] : candidates) {
      if (report.has_passed || std::ranges::count(groups, group) == 0 ||
          std::ranges::count(kept_on_reference, report.group) > 0)
        continue;
      const auto problem = self_test(group, *backend, use);
      if (problem) report.failures.push_back(fmt::format("{}: {}", backend->name(), *problem));
      if (!problem) routes[index] = backend;
      report.has_passed = !problem;
    }
    if (report.has_passed) report.timings = timer.compare(group, *routes[index], *reference);
    if (report.timings && report.timings->favour_reference() && !self_test(group, *reference, use))
      routes[index] = reference;
    if (!report.has_passed && !use.device.is_cpu()) {  // On the CPU, it is the reference itself.
      if (const auto problem = self_test(group, *reference, use)) {
        throw RunError(
            "the self-test of '{}' failed even with LibTorch's own kernels ({}), so this GPU's results can't be "
            "trusted. Update the NVIDIA driver, or use --device cpu.",
            report.group, *problem);
      }
      report.has_passed = true;
    }
    report.backend = routes[index]->name();
  }
  for (const auto& [backend, groups] : candidates) {
    if (std::ranges::count(groups, OpGroup::kRelu) > 0 && use.type != at::kFloat &&
        std::ranges::count(kept_on_reference, kOpGroupNames[kReluGroup]) == 0)
      reports.push_back(choose_relu(backend, use, timer, routes));
  }
  for (const GroupReport& report : reports) {
    for (const std::string& failure : report.failures) {
      log::warning("the self-test of '{}' failed ({}). Using {} for it instead, which is right but slower.",
                   report.group, failure, report.backend);
    }
  }
  return {make_dispatcher(routes, reference), reports};
}

}  // namespace nmt
