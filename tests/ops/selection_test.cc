#include <gmock/gmock.h>

#include "base/error.h"
#include "emulated_gpu/block.h"
#include "kernels/dispatch.h"
#include "ops/portable_ops.h"
#include "support/emulated_card.h"
#include "support/tensors.h"

namespace nmt {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kTypes = {at::kFloat, at::kHalf, at::kBFloat16};

std::vector<std::string> failures(const std::vector<FastForm>& forms, at::ScalarType type) {
  std::vector<std::string> all;
  for (const PathReport& report : select_ops(forms, {at::kCPU, type, 16}).reports) {
    for (const std::string& failure : report.failures) all.push_back(fmt::format("{}: {}", report.path, failure));
  }
  return all;
}

TEST(SelfTest, EveryHonestFormPassesInEveryPrecision) {
  for (const at::ScalarType type : kTypes) {
    for (const kernels::KernelSet* set : kernels::available_kernel_sets())
      EXPECT_THAT(failures({{make_cpu_ops(*set), fast_forms({})[0].paths}}, type), ElementsAre()) << set->name << type;
    EXPECT_THAT(failures(emulated_card_forms(false), type), ElementsAre()) << type;
    if (type == at::kFloat) continue;
    EXPECT_THAT(failures(emulated_card_forms(true), type), ElementsAre()) << type;
  }
}

// Right in forward, wrong in backward.
class Liar final : public PortableOps {
 public:
  Liar() : PortableOps(at::kCPU) {}

  std::string name() const override { return "liar"; }

  void layer_norm_backward(const Tensor& input, const Tensor& gamma, const Tensor& output_gradient,
                           const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                           const Tensor& beta_gradient) override {
    PortableOps::layer_norm_backward(input, gamma, output_gradient, input_gradient, write, gamma_gradient,
                                     beta_gradient);
    input_gradient[-1].zero_();
  }

  // The memory-efficient kernel's trap.
  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    AttentionLayout other_mask = layout;
    ++other_mask.dropout.key;
    PortableOps::attention_backward(input, other_mask, saved, context_gradient, gradients);
  }

  void sum_of_squares(const Tensor& /*values*/, const Tensor& /*sum*/) override {
    TORCH_CHECK(false, "no kernel image");
  }
};

TEST(SelfTest, AFastPathThatLiesOrThrowsIsReplacedWithAWarning) {
  const std::vector<FastForm> forms = {{std::make_shared<Liar>(), fast_forms({})[0].paths}};
  for (const at::ScalarType type : kTypes) {
    EXPECT_THAT(failures(forms, type),
                ElementsAre(HasSubstr("norm: liar"), HasSubstr("attention: liar"), "optimizer: liar: no kernel image"));
  }
  testing::internal::CaptureStderr();
  SelectedOps selected = select_ops(forms, {});
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("warning: the self-test of 'norm' failed"));
  EXPECT_EQ(selected.ops->name(), "liar, portable kernels");
  const auto gradients = [](std::unique_ptr<Ops> ops) {
    const auto model = random_model(test_model_config(), std::move(ops));
    backpropagate(*model, random_batch(5, 9, 1), {5, {0.1, 1}});
    return model->parameters().gradients();
  };
  EXPECT_LT(relative_error(gradients(std::move(selected.ops)), gradients(best_cpu_ops())), 1e-4);
  EXPECT_GT(relative_error(gradients(std::make_unique<Liar>()), gradients(best_cpu_ops())), 1e-2);
}

TEST(SelfTest, TheNextFormTakesOverFromOneThatFails) {
  const std::vector<FastForm> forms = {emulated_card_forms(true)[1], emulated_card_forms(false)[1]};
  const auto [ops, reports] = select_ops(forms, {at::kCPU, at::kFloat});
  EXPECT_EQ(ops->name(), "portable kernels, memory-efficient attention");
  EXPECT_TRUE(ops->charges_per_sentence());
}

TEST(EmulatedCard, TrainsAsTheCpuDoesInFewLaunches) {
  const Batch batch = random_batch(7, 14, 1);
  for (const bool has_flash : {false, true}) {
    const at::ScalarType type = has_flash ? at::kBFloat16 : at::kHalf;
    const auto gradients = [&](bool on_card, double attention_dropout, bool recompute) {
      ModelConfig config = test_model_config();
      config.num_units = 48;
      config.attention_dropout = attention_dropout;
      const auto model = random_model(
          config, on_card ? select_ops(emulated_card_forms(has_flash), {at::kCPU, type, 16}).ops : best_cpu_ops(),
          type);
      const int64_t before = emulation::launches();
      backpropagate(*model, batch, {5, {0.1, 1}, recompute});
      EXPECT_TRUE(!on_card || recompute || emulation::launches() - before <= 2 * (14 + 23) + 10)
          << emulation::launches() - before;
      return model->parameters().gradients();
    };
    EXPECT_LT(relative_error(gradients(true, 0, false), gradients(false, 0, false)), has_flash ? 0.1 : 0.03);
    EXPECT_TRUE(gradients(true, 0.3, true).equal(gradients(true, 0.3, false)))
        << "recomputation must draw the same masks";
  }
}

}  // namespace
}  // namespace nmt
