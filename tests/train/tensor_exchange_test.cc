#include "distributed/tensor_exchange.h"

#include <ATen/ops/empty.h>

#include "runtime/arena.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace nmt {
namespace {

// A transport for one worker, which does `fault` to what passes through it.
class FaultyCollectives final : public Communicator {
 public:
  explicit FaultyCollectives(std::function<void(const Tensor&)> fault) : fault_(std::move(fault)) {}
  void all_reduce(const Tensor& values) override { fault_(values); }
  void broadcast(const Tensor& values) override { fault_(values); }

 private:
  std::function<void(const Tensor&)> fault_;
};

TEST(TensorExchange, RefusesATransportThatGivesZerosOrOneWrongValue) {
  const ProcessGroup alone;
  for (const bool in_16_bits : {false, true}) {
    const auto verdict = [&](std::function<void(const Tensor&)> fault) {
      TensorExchange exchange(alone, at::kCPU, std::make_unique<FaultyCollectives>(std::move(fault)), in_16_bits);
      return refusal<RunError>([&] { exchange.prove(); });
    };
    EXPECT_EQ(verdict([](const Tensor&) {}), "(nothing was refused)");
    EXPECT_THAT(verdict([](const Tensor& values) { values.zero_(); }), HasSubstr(kMpiRemedy));
    EXPECT_THAT(verdict([](const Tensor& values) { values[-1].add_(1); }), HasSubstr("wrong values"));
  }
  EXPECT_THAT(exchange_activity(at::kCUDA), HasSubstr("NCCL_P2P_DISABLE=1"));
}

TEST(TensorExchange, SixteenBitGradientsAreRoundedWithoutAllocating) {
  const ProcessGroup alone;
  MemoryPool& memory = cpu_arena();
  TensorExchange exchange(alone, at::kCPU, std::make_unique<FaultyCollectives>([](const Tensor&) {}), true);
  const Tensor gradients = at::empty({600'001}).normal_();
  const Tensor expected = gradients.to(at::kBFloat16).to(at::kFloat);
  memory.reset_peak();
  exchange.all_reduce_gradients(gradients);
  EXPECT_EQ(memory.stats().peak_bytes, memory.stats().live_bytes);
  EXPECT_TRUE(gradients.equal(expected));
}

}  // namespace
}  // namespace nmt
