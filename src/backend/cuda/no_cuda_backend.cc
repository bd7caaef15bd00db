#include "backend/selection.h"

namespace nmt {

std::vector<FastBackend> cuda_backends(const BackendUse& /*use*/) { return {}; }

}  // namespace nmt
