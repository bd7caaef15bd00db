#include "train/model_setup.h"

#include <c10/util/ScopeExit.h>

#include "ops/selection.h"

namespace nmt {
namespace {

// The self-tests' few megabytes are not the model's, so a tight limit doesn't bind them.
std::unique_ptr<Ops> tested_ops(const OpsUse& use, MemoryPool& memory) {
  const auto restore = c10::make_scope_exit([&memory, limit = memory.limit()] { memory.set_limit(limit); });
  memory.set_limit(std::max(memory.limit(), memory.default_limit()));
  return select_ops(fast_forms(use), use).ops;
}

}  // namespace

void allocate_model(Transformer& model, const Device& device) {
  const ModelConfig& config = model.config();
  auto ops = tested_ops({device.id(), model.parameters().type(), config.num_units / config.num_heads}, device.memory());
  device.memory().release_cache();
  model.allocate(device.id(), std::move(ops));
}

}  // namespace nmt
