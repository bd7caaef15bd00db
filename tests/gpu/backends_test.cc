#include "backend/dispatcher.h"
#include "support/backend_suite.h"
#include "support/gpu.h"

namespace nmt {
namespace {

// The GPU's first choice for each group, untested, so that no fallback can hide a fault.
std::unique_ptr<Backend> gpu_ops(at::ScalarType type) {
  Routes routes;
  const std::shared_ptr<Backend> reference = make_reference_backend(test_gpu().id());
  routes.fill(reference);
  for (const FastBackend& backend : fast_backends({test_gpu().id(), type})) {
    for (const OpGroup group : backend.groups) routes.at(static_cast<size_t>(group)) = backend.backend;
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

}  // namespace
}  // namespace nmt
