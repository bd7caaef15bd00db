#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include <cstring>

#include "distributed/communicator.h"
#include "runtime/gpu_failure.h"

namespace nmt {
namespace {

// The others may be inside the collective, where they can't be told of an error.
void check_nccl(ncclResult_t result, int rank) {
  if (result == ncclSuccess) return;
  const std::string cause = fmt::format("NCCL failed: {} ({}).", ncclGetErrorString(result), ncclGetLastError(nullptr));
  end_job(fmt::format("worker {}: {}", rank, gpu_failure::explain(cause, kNcclRemedy)));
}

// Queues on the stream that computes, so no event or second stream is needed to order them.
class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(const ProcessGroup& workers) : rank_(workers.rank()) {
    ncclUniqueId id{};
    if (workers.is_rank_zero()) check_nccl(ncclGetUniqueId(&id), rank_);
    const auto bytes = workers.broadcast(std::string(id.internal, sizeof id.internal)).get<std::string>();
    std::memcpy(id.internal, bytes.data(), sizeof id.internal);
    check_nccl(ncclCommInitRank(&communicator_, workers.size(), id, rank_), rank_);
  }

  // Unlike ncclCommDestroy, this waits for no other worker, which may have failed.
  ~NcclCommunicator() override { ncclCommAbort(communicator_); }
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  void all_reduce(const Tensor& values) override {
    const ncclDataType_t type = values.scalar_type() == at::kFloat    ? ncclFloat32
                                : values.scalar_type() == at::kDouble ? ncclFloat64
                                                                      : ncclBfloat16;
    check_nccl(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), type, ncclSum, communicator_,
                             c10::cuda::getCurrentCUDAStream()),
               rank_);
  }

  void broadcast(const Tensor& values) override {
    check_nccl(ncclBroadcast(values.data_ptr(), values.data_ptr(), values.nbytes(), ncclUint8, 0, communicator_,
                             c10::cuda::getCurrentCUDAStream()),
               rank_);
  }

 private:
  int rank_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Communicator> make_nccl_communicator(const ProcessGroup& workers) {
  return std::make_unique<NcclCommunicator>(workers);
}

}  // namespace nmt
