#include "dist/collectives.h"

namespace nmt {

std::unique_ptr<Collectives> make_nccl_collectives(const Team& /*team*/) {
  throw UserError("this nmt-train was built without NCCL, so it trains on one card. Run scripts/build.sh --cuda.");
}

}  // namespace nmt
