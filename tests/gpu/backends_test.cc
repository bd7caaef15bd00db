#include "ops/routed_ops.h"
#include "support/backend_suite.h"
#include "support/gpu.h"

namespace nmt {
namespace {

// The GPU's first choice for each path, untested, so that no fallback can hide a fault. Fused attention has its own
// masks and rounding, and is left to the tests below.
std::unique_ptr<Ops> gpu_ops(at::ScalarType type) {
  Routes routes;
  routes.fill(make_portable_ops(test_gpu().id()));
  for (const FastForm& form : fast_forms({test_gpu().id(), type})) {
    for (const OpsPath path : form.paths) {
      if (path != OpsPath::kAttention) routes.at(static_cast<size_t>(path)) = form.ops;
    }
  }
  return make_routed_ops(routes);
}

std::vector<Backend> gpu_backends() {
  std::vector<Backend> backends;
  for (const auto& [name, type] : gpu_precisions())
    backends.push_back({"cuda", test_gpu().id(), type, [type] { return gpu_ops(type); }});
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Gpu, AgainstReference, testing::ValuesIn(gpu_backends()), name_of_backend);

class FusedAttentionKernels : public testing::TestWithParam<int64_t> {};

INSTANTIATE_TEST_SUITE_P(Gpu, FusedAttentionKernels, testing::Values(16, 64, 128), testing::PrintToStringParamName());

TEST_P(FusedAttentionKernels, EachPassesItsSelfTest) {
  for (const auto& [name, type] : gpu_precisions()) {
    const OpsUse use{test_gpu().id(), type, GetParam()};
    int count = 0;
    for (const auto& [ops, paths] : fast_forms(use)) {
      if (paths != std::vector{OpsPath::kAttention}) continue;
      EXPECT_EQ(self_test(OpsPath::kAttention, *ops, use), std::nullopt) << name << ", " << ops->name();
      ++count;
    }
    EXPECT_EQ(count, type != at::kFloat && test_gpu().capability() >= 80 ? 2 : 1) << name;
  }
}

}  // namespace
}  // namespace nmt
