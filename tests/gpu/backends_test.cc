#include "backend/dispatcher.h"
#include "support/backend_suite.h"
#include "support/gpu.h"

namespace nmt {
namespace {

// The GPU's first choice for each group, untested, so that no fallback can hide a fault. Fused attention has its own
// masks and rounding, and is left to the tests below.
std::unique_ptr<Backend> gpu_ops(at::ScalarType type) {
  Routes routes;
  const std::shared_ptr<Backend> reference = make_reference_backend(test_gpu().id());
  routes.fill(reference);
  for (const FastBackend& backend : fast_backends({test_gpu().id(), type})) {
    for (const OpGroup group : backend.groups) {
      if (group != OpGroup::kAttention) routes.at(static_cast<size_t>(group)) = backend.backend;
    }
  }
  return make_dispatcher(routes, reference);
}

std::vector<TestedBackend> gpu_backends() {
  std::vector<TestedBackend> backends;
  for (const auto& [name, type] : gpu_precisions())
    backends.push_back({"cuda", test_gpu().id(), type, [type] { return gpu_ops(type); }});
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Gpu, AgainstReference, testing::ValuesIn(gpu_backends()), name_of_backend);

class FusedAttentionKernels : public testing::TestWithParam<int64_t> {};

INSTANTIATE_TEST_SUITE_P(Gpu, FusedAttentionKernels, testing::Values(16, 64, 128), testing::PrintToStringParamName());

TEST_P(FusedAttentionKernels, EachPassesItsSelfTest) {
  for (const auto& [name, type] : gpu_precisions()) {
    const BackendUse use{test_gpu().id(), type, {GetParam()}};
    int count = 0;
    for (const auto& [backend, groups] : fast_backends(use)) {
      if (groups != std::vector{OpGroup::kAttention}) continue;
      EXPECT_EQ(self_test(OpGroup::kAttention, *backend, use), std::nullopt) << name << ", " << backend->name();
      ++count;
    }
    EXPECT_EQ(count, type != at::kFloat && test_gpu().capability() >= 80 ? 2 : 1) << name;
  }
}

}  // namespace
}  // namespace nmt
