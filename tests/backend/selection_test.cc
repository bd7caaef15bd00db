#include <gmock/gmock.h>

#include <thread>

#include "backend/cpu/kernel_sets.h"
#include "backend/reference/reference_backend.h"
#include "base/error.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace nmt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kTypes = {at::kFloat, at::kHalf, at::kBFloat16};

std::vector<std::string> failures(const std::vector<FastBackend>& candidates, at::ScalarType type) {
  std::vector<std::string> all;
  for (const GroupReport& report : select_backends(candidates, {at::kCPU, type, {16}}).reports) {
    for (const std::string& failure : report.failures) all.push_back(fmt::format("{}: {}", report.group, failure));
  }
  return all;
}

TEST(SelfTest, EveryHonestBackendPassesInEveryPrecision) {
  for (const at::ScalarType type : kTypes) {
    for (const kernels::KernelSet* set : kernels::available_kernel_sets())
      EXPECT_THAT(failures({{make_cpu_backend(*set), fast_backends({})[0].groups}}, type), ElementsAre())
          << set->name << type;
  }
}

// Right in forward, wrong in backward.
class Liar final : public ReferenceBackend {
 public:
  Liar() : ReferenceBackend(at::kCPU) {}

  std::string name() const override { return "liar"; }

  void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    ReferenceBackend::layer_norm_backward(input, weights, output_gradient, input_gradient, write, gamma_gradient,
                                          beta_gradient);
    input_gradient[-1].zero_();
  }

  // Another dropout mask than forward's.
  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    AttentionLayout other_mask = layout;
    ++other_mask.dropout.key;
    ReferenceBackend::attention_backward(input, other_mask, saved, context_gradient, gradients);
  }

  void sum_of_squares(const Tensor& /*values*/, const Tensor& /*sum*/) override {
    TORCH_CHECK(false, "no kernel image");
  }
};

TEST(SelfTest, ABackendThatLiesOrThrowsIsReplacedWithAWarning) {
  const std::vector<FastBackend> candidates = {{std::make_shared<Liar>(), fast_backends({})[0].groups}};
  for (const at::ScalarType type : kTypes) {
    EXPECT_THAT(failures(candidates, type),
                ElementsAre(HasSubstr("norm: liar"), HasSubstr("attention: liar"), "optimizer: liar: no kernel image"));
  }
  testing::internal::CaptureStderr();
  SelectedBackends selected = select_backends(candidates, {});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("warning: the self-test of 'norm' failed"));
  EXPECT_EQ(selected.backend->name(), "liar, reference kernels");
  const auto gradients = [](std::unique_ptr<Backend> backend) {
    const auto model = random_model(test_model_spec(), std::move(backend));
    backpropagate(*model, random_batch(5, 9, 1), {5, {0.1, 1}});
    return model->parameters().gradients();
  };
  EXPECT_LT(relative_error(gradients(std::move(selected.backend)), gradients(best_cpu_backend())), 1e-4);
  EXPECT_GT(relative_error(gradients(std::make_unique<Liar>()), gradients(best_cpu_backend())), 1e-2);
}

TEST(SelfTest, TheNextBackendTakesOverFromOneThatFails) {
  const std::vector<OpGroup> groups = {OpGroup::kNorm, OpGroup::kLoss};
  const auto [backend, reports] =
      select_backends({{std::make_shared<Liar>(), groups}, {best_cpu_backend(), groups}}, {});
  EXPECT_EQ(reports.at(static_cast<size_t>(OpGroup::kNorm)).backend, best_cpu_backend()->name());
  EXPECT_EQ(reports.at(static_cast<size_t>(OpGroup::kLoss)).backend, "liar");
}

// Right, but far slower than the reference at the sizes that are timed.
class Slow final : public ReferenceBackend {
 public:
  Slow() : ReferenceBackend(at::kCPU) {}

  std::string name() const override { return "slow"; }

  void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) override {
    if (input.size(0) > 1000) {
      ++timed_calls;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    ReferenceBackend::activate(step, input, residual, output);
  }

  int timed_calls = 0;
};

class Timing : public testing::Test {
 protected:
  void SetUp() override {
    setenv("NMT_TRAIN_CACHE", cache.path().c_str(), 1);
    unsetenv("NMT_TRAIN_TIMING");
  }
  void TearDown() override { setenv("NMT_TRAIN_TIMING", "0", 1); }

  std::string chosen() {
    return select_backends({{slow, {OpGroup::kPointwise}}}, use)
        .reports.at(static_cast<size_t>(OpGroup::kPointwise))
        .backend;
  }

  Scratch cache;
  BackendUse use{.timed_on = OpShapes{8, 1, 8, 8, 10}};
  std::shared_ptr<Slow> slow = std::make_shared<Slow>();
};

TEST_F(Timing, TheFasterBackendIsTaken) { EXPECT_EQ(chosen(), "reference kernels"); }

TEST_F(Timing, OnlyAVerdictForTheFastBackendIsRememberedForThoseShapes) {
  const auto plain = make_reference_backend(at::kCPU);
  const auto favours_reference = [&](Backend& fast, Backend& reference) {
    slow->timed_calls = 0;
    return BackendTimer(use).compare(OpGroup::kPointwise, fast, reference).value_or(Timings()).favour_reference();
  };
  for (int start = 0; start < 2; ++start) {
    EXPECT_TRUE(favours_reference(*slow, *plain));
    EXPECT_GT(slow->timed_calls, 0);
  }
  EXPECT_FALSE(favours_reference(*plain, *slow));
  EXPECT_FALSE(favours_reference(*plain, *slow));
  EXPECT_EQ(slow->timed_calls, 0);
  for (const auto& entry : std::filesystem::directory_iterator(cache.path() / "timings")) write_file(entry.path(), "{");
  EXPECT_FALSE(favours_reference(*plain, *slow));
  EXPECT_GT(slow->timed_calls, 0);
  use.type = at::kHalf;
  favours_reference(*plain, *slow);
  EXPECT_GT(slow->timed_calls, 0);
}

TEST_F(Timing, ItCanBeTurnedOffAndEndsWithItsTime) {
  EXPECT_FALSE(BackendTimer(use, 0.05).compare(OpGroup::kPointwise, *slow, *make_reference_backend(at::kCPU)));
  EXPECT_LE(std::exchange(slow->timed_calls, 0), 1);
  setenv("NMT_TRAIN_TIMING", "0", 1);
  EXPECT_EQ(chosen(), "slow");
  EXPECT_EQ(slow->timed_calls, 0);
}

}  // namespace
}  // namespace nmt
