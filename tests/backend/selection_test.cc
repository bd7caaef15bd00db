#include <gmock/gmock.h>

#include "backend/cpu/kernel_sets.h"
#include "backend/reference/reference_backend.h"
#include "base/error.h"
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

  // The memory-efficient kernel's trap.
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
    EXPECT_THAT(
        failures(candidates, type),
        ElementsAre(HasSubstr("norm: liar"), "attention: liar: backward draws another dropout mask than forward",
                    "optimizer: liar: no kernel image"));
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

TEST(SelfTest, TheDropoutCheckPassesTheMasksOfAnyKey) {
  for (uint64_t key = 0; key < 200; ++key)
    EXPECT_EQ(check_attention_dropout(*best_cpu_backend(), {at::kCPU, at::kBFloat16, {8}}, derive_key(3, key)),
              std::nullopt);
}

// Consistent between forward and backward, but with another rate, or a result that is off by a factor.
class WrongDropout final : public ReferenceBackend {
 public:
  WrongDropout(double rate, double factor) : ReferenceBackend(at::kCPU), rate_(rate), factor_(factor) {}

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    return {ReferenceBackend::attention(input, with_own_rate(layout)).context.mul(factor_)};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    ReferenceBackend::attention_backward(input, with_own_rate(layout), saved, context_gradient.mul(factor_), gradients);
  }

 private:
  AttentionLayout with_own_rate(AttentionLayout layout) const {
    layout.dropout.rate = rate_;
    return layout;
  }

  double rate_;
  double factor_;
};

TEST(SelfTest, TheDropoutCheckNoticesAWrongRateOrScale) {
  const auto problem = [](double rate, double factor) {
    WrongDropout backend(rate, factor);
    return check_attention_dropout(backend, {at::kCPU, at::kFloat, {8}}, 1).value_or("");
  };
  EXPECT_EQ(problem(0.25, 1), "");
  for (const auto& [rate, factor] : {std::pair{0.0, 1.0}, {0.1, 1.0}, {0.5, 1.0}, {0.25, 0.75}, {0.25, 1.05}})
    EXPECT_EQ(problem(rate, factor), "dropout has the wrong rate or scale") << rate << ", " << factor;
}

}  // namespace
}  // namespace nmt
