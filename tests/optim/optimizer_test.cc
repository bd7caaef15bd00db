#include "optim/optimizer.h"

#include <ATen/ops/linalg_svd.h>
#include <gmock/gmock.h>

#include "backend/muon.h"
#include "support/tensors.h"

namespace nmt {
namespace {

// Returns the gradients' norm.
double take_step(Optimizer& adam, const Transformer& model, double learning_rate) {
  const Tensor& gradients = model.parameters().gradients();
  const ClipOrSkip clip = adam.clip(gradients.new_empty({}, at::kDouble), 1);
  model.backend().sum_of_squares(gradients, clip.sum_of_squares);
  adam.step(model.backend(), adam.next_step(), {learning_rate, clip});
  const auto sum = clip.sum_of_squares.item<double>();
  if (!clip.skips(sum)) adam.count_step();
  return clip.norm(sum);
}

TEST(Adam, MatchesThePaperWithClipping) {
  const auto model = random_model(test_model_spec());
  const Parameters& parameters = model->parameters();
  Optimizer adam({.beta_1 = 0.8, .beta_2 = 0.95, .epsilon = 1e-3, .global_clipnorm = 5}, parameters);
  adam.match_frozen_groups();
  const Tensor start = parameters.weights().clone();
  const Tensor moved = start.new_zeros(start.sizes(), at::kDouble);
  const Tensor first = moved.clone();
  const Tensor second = moved.clone();
  for (int step = 1; step <= 4; ++step) {
    const Tensor gradient = random_tensor(start.sizes(), step).mul(step % 2 == 0 ? 1 : 1e-3);
    const auto norm = gradient.to(at::kDouble).norm().item<double>();
    parameters.gradients().copy_(gradient);
    EXPECT_NEAR(take_step(adam, *model, 0.01) / norm, 1, 1e-5);
    gradient.mul_(std::min(1.0, 5 / norm));
    first.mul_(0.8).add_(gradient, 0.2);
    second.mul_(0.95).add_(gradient.square(), 0.05);
    moved.sub_(first.div(1 - std::pow(0.8, step)).div(second.div(1 - std::pow(0.95, step)).sqrt().add(1e-3)), 0.01);
  }
  EXPECT_LT(relative_error(parameters.weights().sub(start), moved), 1e-4);
}

TEST(Adam, WeightDecayShrinksOnlyMatrices) {
  const auto model = random_model(test_model_spec());
  const auto start = random_model(test_model_spec());
  Optimizer adam({.weight_decay = 0.5}, model->parameters());
  adam.match_frozen_groups();
  take_step(adam, *model, 0.1);
  for (size_t i = 0; i < model->parameters().all().size(); ++i) {
    const Tensor& before = start->parameters().all()[i].value;
    EXPECT_LT(relative_error(model->parameters().all()[i].value, before.mul(before.dim() == 2 ? 0.95 : 1)), 1e-6);
  }
}

TEST(Adam, TheUnusedRowsOfALargeTableRestOnceTheirMomentumHasRunOut) {
  const auto table_after = [](int steps, bool uses_few_rows, double weight_decay) {
    const auto model = random_model(model_from_yaml("{num_layers: 1, share_embeddings: all}", test_model_spec()),
                                    best_cpu_backend(), at::kFloat, at::kCPU, NumberFormat::kFloat32, 30'000);
    const Parameter& table = model->output_layer().weight().parameter();
    const Tensor start = table.value.clone();
    Optimizer adam({.beta_2 = 0.98, .weight_decay = weight_decay, .uses_few_rows = uses_few_rows}, model->parameters());
    adam.match_frozen_groups();
    table.gradient[7].fill_(1);
    for (int step = 0; step < steps; ++step) take_step(adam, *model, 0.01);
    return table.value.sub(start);
  };
  const Tensor rested = table_after(70, true, 0.1);
  EXPECT_EQ(rested.any(1).sum().item<int64_t>(), 1);
  EXPECT_TRUE(rested.equal(table_after(75, true, 0.1)));
  EXPECT_LT(relative_error(table_after(70, true, 0), table_after(70, false, 0)), 0.03);
}

// The iteration acts on each singular value alone, so a decomposition is an independent reference.
Tensor orthogonal_by_decomposition(const Tensor& matrix) {
  auto [left, values, right] = at::linalg_svd(matrix.div(matrix.norm()).to(at::kDouble), false);
  for (int step = 0; step < 5; ++step)
    values = values.mul(3.4445).sub(values.pow(3), 4.7750).add(values.pow(5), 2.0315);
  return left.mul(values).mm(right).mul(0.2 * std::sqrt(std::max(matrix.size(0), matrix.size(1))));
}

TEST(Muon, OrthogonalizesEachHiddenMapAndLeavesTheRestToAdam) {
  for (const auto& [plain, type] :
       {std::pair{false, at::kFloat}, {true, at::kFloat}, {false, at::kBFloat16}, {true, at::kHalf}}) {
    const auto model =
        random_model(test_model_spec(), plain ? make_reference_backend(at::kCPU) : best_cpu_backend(), type);
    const Parameters& parameters = model->parameters();
    Optimizer optimizer({.muon = true, .momentum = 0.9}, parameters);
    optimizer.match_frozen_groups();
    const Tensor first = random_tensor(parameters.weights().sizes(), 1);
    const Tensor second = random_tensor(first.sizes(), 2);
    for (const Tensor& gradients : {first, second.div(0)}) {  // The second is skipped.
      parameters.gradients().copy_(gradients);
      take_step(optimizer, *model, 0.01);
    }
    const Tensor start = parameters.weights().clone();
    parameters.gradients().copy_(second);
    take_step(optimizer, *model, 0.01);
    for (const Parameter& parameter : parameters.all()) {
      EXPECT_FALSE(parameter.gradient.any().item<bool>());
      const auto own = [&](const Tensor& flat) {
        return parameter.view_of(flat.slice(0, parameter.value.storage_offset()));
      };
      const Tensor moved = own(start).sub(parameter.value).div(0.01);
      const int64_t blocks = parameter.name.ends_with("self_attention/input/weight") ? 3
                             : parameter.name.ends_with("memory/weight")             ? 2
                                                                                     : 1;
      if (moved.dim() == 1 || parameter.name.find("/layers/") == std::string::npos) {
        EXPECT_THAT(moved.abs().max().item<double>(), testing::AllOf(testing::Gt(0.9), testing::Lt(1.01)))
            << parameter.name;
        continue;
      }
      const auto directions = own(second).mul(1.9).add(own(first), 0.81).chunk(blocks);
      for (int64_t block = 0; block < blocks; ++block)
        EXPECT_LT(relative_error(moved.chunk(blocks)[block], orthogonal_by_decomposition(directions[block])),
                  type == at::kFloat ? 1e-3 : 0.1)
            << parameter.name;
    }
  }
}

// Each step moves a weight by a tenth of what bfloat16 can tell apart, so rounding to the nearest would never move it.
TEST(CompactStorage, FollowsTheExactOptimizerOverManySmallSteps) {
  for (const bool muon : {false, true}) {
    const auto moved = [&](const StorageConfig& storage) {
      const auto model =
          random_model(test_model_spec(), best_cpu_backend(), at::kFloat, at::kCPU, storage.master_weights);
      const Parameters& parameters = model->parameters();
      const Parameter& matrix = parameters.at("encoder/layers/0/self_attention/input/weight");
      Optimizer optimizer({.muon = muon, .storage = storage}, parameters);
      optimizer.match_frozen_groups();
      const Tensor start = matrix.value.to(at::kDouble);
      const Tensor steady = random_tensor(matrix.shape, 0);
      const ClipOrSkip clip = optimizer.clip(steady.new_ones({}, at::kDouble), 1);
      for (uint64_t step = 1; step <= 300; ++step) {
        matrix.gradient.copy_(random_tensor(matrix.shape, step).add_(steady));
        optimizer.step(model->backend(), optimizer.next_step(), {1e-4, clip, 0, step});
        optimizer.count_step();
      }
      return matrix.value.to(at::kDouble).sub(start);
    };
    const Tensor exact = moved({});
    const Tensor compact = moved({.master_weights = NumberFormat::kBfloat16, .moments_in_8_bits = true});
    EXPECT_LT(relative_error(moved({.moments_in_8_bits = true}), exact), 0.1) << muon;
    EXPECT_NEAR(compact.mul(exact).sum().item<double>() / exact.square().sum().item<double>(), 1, 0.05) << muon;
  }
}

TEST(Adam, ANonFiniteStepOnlyClearsTheGradients) {
  const auto model = random_model(test_model_spec());
  Optimizer adam({}, model->parameters());
  adam.match_frozen_groups();
  const Tensor start = model->parameters().weights().clone();
  model->parameters().gradients().fill_(1);

  model->parameters().gradients()[7].fill_(INFINITY);
  take_step(adam, *model, 0.1);
  EXPECT_TRUE(model->parameters().weights().equal(start));
  EXPECT_FALSE(model->parameters().gradients().any().item<bool>());
  for (const auto& [group, state] : adam.state())
    EXPECT_FALSE(state.steps > 0 || state.moments[0].first.values.any().item<bool>()) << group;
}

TEST(Adam, AGroupUnfrozenLateTakesAnOrdinaryFirstStep) {
  const auto model = random_model(test_model_spec());
  Parameters& parameters = model->parameters();
  Optimizer adam({}, parameters);
  const auto train = [&](const std::vector<std::string>& frozen, int steps) {
    parameters.freeze(frozen);
    adam.match_frozen_groups();
    parameters.allocate_gradients();
    const Tensor before = parameters.all().front().value.clone();
    for (int step = 0; step < steps; ++step) {
      parameters.gradients().fill_(1);
      take_step(adam, *model, 0.01);
    }
    return before.sub(parameters.all().front().value).mean().item<double>();
  };
  EXPECT_EQ(train({"embeddings"}, 200), 0);
  EXPECT_FALSE(adam.state().contains("embeddings/source"));
  EXPECT_NEAR(train({}, 1), 0.01, 1e-5);
}

}  // namespace
}  // namespace nmt
