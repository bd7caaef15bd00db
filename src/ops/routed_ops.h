#pragma once

#include "ops/self_test.h"

namespace nmt {

using Routes = std::array<std::shared_ptr<Ops>, kOpsPathNames.size()>;

// Passes each call to the form that serves its path.
std::unique_ptr<Ops> make_routed_ops(Routes routes);

}  // namespace nmt
