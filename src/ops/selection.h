#pragma once

#include "ops/self_test.h"

// Chooses, for each path, the fastest form that passes its self-test.
namespace nmt {

struct FastForm {
  std::shared_ptr<Ops> ops;
  std::vector<OpsPath> paths;
};

struct PathReport {
  std::string_view path;
  std::string form;
  bool has_passed = false;  // False only for the reference, which has nothing to be compared with.
  std::vector<std::string> failures;
};

struct SelectedOps {
  std::unique_ptr<Ops> ops;
  std::vector<PathReport> reports;
};

// NMT_TRAIN_KERNELS overrides the processor's best set. Null for "portable".
const kernels::KernelSet* cpu_kernels();

// Those that suit this use, best first.
std::vector<FastForm> fast_forms(const OpsUse& use);
std::vector<FastForm> card_forms(const OpsUse& use);

// Warns of each form that fails. Paths named in NMT_TRAIN_PORTABLE stay portable.
SelectedOps select_ops(const std::vector<FastForm>& forms, const OpsUse& use);

}  // namespace nmt
