#include "model/allocation.h"

#include <c10/util/ScopeExit.h>

#include "backend/selection.h"

namespace nmt {
namespace {

// The self-tests' few megabytes are not the model's, so a tight limit doesn't bind them.
std::unique_ptr<Backend> tested_backend(const BackendUse& use, MemoryPool& memory) {
  const auto restore = c10::make_scope_exit([&memory, limit = memory.limit()] { memory.set_limit(limit); });
  memory.set_limit(std::max(memory.limit(), memory.default_limit()));
  return select_backends(fast_backends(use), use).backend;
}

}  // namespace

void allocate_model(Transformer& model, const Device& device, bool masters_on_host) {
  const std::set<int64_t> depths = {model.spec().encoder.head_depth(), model.spec().decoder.head_depth()};
  BackendUse use{device.id(), model.parameters().type(), depths};
  const StackSpec& decoder = model.spec().decoder;
  if (device.gpu()) {  // The CPU's runs repeat bit for bit, so its choice never depends on a clock.
    use.timed_on = {decoder.num_units, decoder.num_heads, decoder.head_depth(), decoder.ffn_inner_dim,
                    model.output_layer().outputs()};
  }
  auto backend = tested_backend(use, device.memory());
  device.memory().release_cache();
  model.allocate(device.id(), std::move(backend), masters_on_host);
}

}  // namespace nmt
