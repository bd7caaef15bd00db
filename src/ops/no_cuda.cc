#include "ops/selection.h"

namespace nmt {

std::vector<FastForm> cuda_forms(const OpsUse& /*use*/) { return {}; }

}  // namespace nmt
