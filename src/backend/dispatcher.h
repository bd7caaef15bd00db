#pragma once

#include "backend/self_test.h"

namespace nmt {

using Routes = std::array<std::shared_ptr<Backend>, kOpGroupNames.size()>;

// Passes each call to the backend that serves its group, or to the reference if that one declines the arguments.
std::unique_ptr<Backend> make_dispatcher(Routes routes, std::shared_ptr<Backend> reference);

}  // namespace nmt
