#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel_sets.h"
#include "backend/cpu/packed_weights.h"
#include "backend/reference/dropout.h"
#include "support/backend_suite.h"

namespace nmt {
namespace {

// Every instruction set that this machine has, in every precision.
std::vector<TestedBackend> cpu_backends() {
  std::vector<TestedBackend> backends;
  for (const at::ScalarType type : {at::kFloat, at::kHalf, at::kBFloat16}) {
    for (const kernels::KernelSet* set : kernels::available_kernel_sets())
      backends.push_back({set->name, at::kCPU, type, [set] { return make_cpu_backend(*set); }});
  }
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Cpu, AgainstReference, testing::ValuesIn(cpu_backends()), name_of_backend);

// The width has a part that goes in pairs of bfloat16, and a rest.
TEST(CpuShortlist, RanksTheListedTokensAsLibTorchDoes) {
  constexpr int64_t kRows = 7, kWidth = 77, kTokens = 900, kCount = 6;
  std::vector<int32_t> ids;
  for (int32_t id = 1; id < kTokens; id += 3) ids.push_back(id);
  const std::vector<int32_t> offsets = {0, static_cast<int32_t>(ids.size())}, list_of_row(kRows);
  const Tensor listed = upload(ids, at::kCPU);
  for (const TestedBackend& tested : cpu_backends()) {
    const Tensor states = random_tensor({kRows, kWidth}, 1).to(tested.type);
    const Tensor table = random_tensor({kTokens, kWidth}, 2).to(tested.type);
    const Tensor bias = random_tensor({kTokens}, 3);
    const RankedTokens top{listed.new_empty({kRows, kCount}), bias.new_empty({kRows, kCount})};
    ASSERT_TRUE(tested.make_backend()->try_top_listed_tokens(states, table, bias, {ids, offsets, list_of_row}, top));
    const Tensor logits = states.to(at::kFloat).mm(table.to(at::kFloat).t()).add(bias);
    const auto [best, places] = logits.index_select(1, listed).log_softmax(1).topk(kCount);
    EXPECT_TRUE(top.ids.equal(listed.take(places))) << tested.name << ", " << tested.type;
    EXPECT_TRUE(top.log_probabilities.allclose(best, 1e-4, 1e-4)) << tested.name << ", " << tested.type;
  }
}

TEST(CpuGemm, ASymmetricProductHasTheBitsOfTheWholeOne) {
  for (const kernels::KernelSet* set : kernels::available_kernel_sets()) {
    for (const at::ScalarType type : {at::kFloat, at::kHalf, at::kBFloat16}) {
      for (const auto& [size, depth] : {std::pair{5, 9}, {64, 64}, {203, 600}}) {
        const Tensor factor = random_tensor({size, depth}, 1).to(type);
        const Tensor whole = factor.new_empty({size, size});
        const Tensor halved = factor.new_full({size, size}, NAN);
        cpu_gemm(*set, factor, factor.t(), {}, {}, whole);
        cpu_symmetric_gemm(*set, factor, factor.t(), halved);
        EXPECT_TRUE(halved.equal(whole)) << set->name << ", " << type << ", " << size;
        EXPECT_LT(relative_error(halved, factor.to(at::kDouble).mm(factor.t().to(at::kDouble))), 0.01);
      }
    }
  }
}

TEST(CpuGemm, AWeightThatIsPackedOnceGivesTheSameBits) {
  for (const TestedBackend& tested : cpu_backends()) {
    const auto backend = tested.make_backend();
    for (const auto& [columns, depth] : {std::pair{7, 9}, {1100, 1301}}) {
      const Tensor weight = random_tensor({columns, depth}, 1).to(tested.type);
      const Tensor input = random_tensor({13, depth}, 2).to(tested.type);
      const auto product = [&] {
        Tensor result = input.new_empty({13, weight.size(0)});
        backend->gemm(input, weight.t(), result, Write::kReplace);
        return result;
      };
      const Tensor expected = product();
      {
        const PackedWeights packed({weight.const_data_ptr()});
        EXPECT_TRUE(product().equal(expected)) << tested.name << ", " << depth;
        weight.zero_();
        EXPECT_TRUE(product().equal(expected)) << "it reads the packed copy";
      }
      EXPECT_FALSE(product().any().item<bool>());
    }
  }
}

TEST(Dropout, KeepsTheRightShareWithoutPattern) {
  const auto numbers = [](int64_t count) { return random_tensor({count}, 0).fill_(1).cumsum(0).to(at::kInt); };
  const auto factors = [&](const Dropout& dropout) {
    return dropout_mask_values(dropout, numbers(1000).unsqueeze(1), numbers(500));
  };
  const Tensor centred = factors(kSuiteDropout).sub(1);
  const auto mean = [](const Tensor& values) { return values.mean().item<double>(); };
  EXPECT_NEAR(mean(centred), 0, 0.004);
  EXPECT_NEAR(mean(factors(kSuiteDropout).eq(0).to(at::kFloat)), 0.3, 0.003);
  EXPECT_NEAR(mean(centred.mul(centred.roll(1, 0))), 0, 0.003) << "neighbouring rows";
  EXPECT_NEAR(mean(centred.mul(centred.roll(1, 1))), 0, 0.003) << "neighbouring columns";
  EXPECT_NEAR(mean(centred.mul(factors({0.3, derive_key(kSuiteDropout.key, 1), 77}).sub(1))), 0, 0.003)
      << "another key";
}

}  // namespace
}  // namespace nmt
