#pragma once

#include "backend/timing.h"

// Chooses, for each group, the fastest backend that passes its self-test.
namespace nmt {

struct FastBackend {
  std::shared_ptr<Backend> backend;
  std::vector<OpGroup> groups;
};

struct GroupReport {
  std::string_view group;
  std::string backend;
  bool has_passed = false;  // False only for the reference, which has nothing to be compared with.
  std::vector<std::string> failures;
  std::optional<Timings> timings;
};

struct SelectedBackends {
  std::unique_ptr<Backend> backend;
  std::vector<GroupReport> reports;
};

// NMT_TRAIN_KERNELS overrides the processor's best set. Null for "reference".
const kernels::KernelSet* cpu_kernels();

// Those that suit this use, best first.
std::vector<FastBackend> fast_backends(const BackendUse& use);
std::vector<FastBackend> cuda_backends(const BackendUse& use);

// Warns of each backend that fails. Groups named in NMT_TRAIN_PORTABLE stay with the reference.
SelectedBackends select_backends(const std::vector<FastBackend>& candidates, const BackendUse& use);

}  // namespace nmt
