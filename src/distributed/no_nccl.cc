#include "distributed/communicator.h"

namespace nmt {

std::unique_ptr<Communicator> make_nccl_communicator(const ProcessGroup& /*workers*/) {
  throw UserError("this nmt-train was built without NCCL, so it trains on one GPU. Run scripts/build.sh --cuda.");
}

}  // namespace nmt
