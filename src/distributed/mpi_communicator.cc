#include "distributed/communicator.h"

namespace nmt {
namespace {

// MPI takes scratch memory of a message's size, and chunks of this many values stay in the cache.
constexpr int64_t kValuesInAMessage = int64_t{1} << 18U;

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(Transport& transport) : transport_(transport) {}

  void all_reduce(const Tensor& values) override {
    const Element element = values.scalar_type() == at::kFloat    ? Element::kFloat32
                            : values.scalar_type() == at::kDouble ? Element::kFloat64
                                                                  : Element::kBfloat16;
    for (const Tensor& chunk : values.view(-1).split(kValuesInAMessage))
      transport_.all_reduce(chunk.data_ptr(), static_cast<int>(chunk.numel()), element);
  }

  void broadcast(const Tensor& values) override {
    for (const Tensor& chunk : values.view(-1).split(kValuesInAMessage))
      transport_.broadcast(chunk.data_ptr(), static_cast<int>(chunk.nbytes()));
  }

 private:
  Transport& transport_;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(const ProcessGroup& workers) {
  return std::make_unique<MpiCommunicator>(workers.transport());
}

}  // namespace nmt
