#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel_sets.h"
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
