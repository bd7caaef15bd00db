#include "ops/selection.h"

namespace nmt {

std::vector<FastForm> card_forms(const OpsUse& /*use*/) { return {}; }

}  // namespace nmt
