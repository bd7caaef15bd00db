// At real sizes a kernel's threads take several rows each, and cuBLAS chooses other algorithms.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/units.h"
#include "support/gpu.h"
#include "support/tensors.h"

namespace nmt {
namespace {

// The simulator would need hours for the real size, so it only rehearses.
bool is_simulated() { return std::getenv("GPU_SIM_MODEL") != nullptr; }

Batch batch_of_news(int64_t tokens, int64_t classes) {
  RandomStream random(1);
  const auto sentence = [&] {
    TokenIds ids(1 + random.below(random.below(10) == 0 ? 100 : 45));
    for (TokenId& id : ids) id = static_cast<TokenId>(2 + std::pow(classes - 4, random.uniform()));
    return ids;
  };
  Batch batch;
  while (std::ssize(batch.labels) < tokens) {
    const TokenIds source = sentence();
    batch.add(batch.size(), source, sentence());
  }
  return batch;
}

void expect_the_cpus_gradients(const std::string& shape, int64_t classes, int64_t tokens) {
  const ModelSpec spec = model_from_yaml(shape, {});
  const Batch batch = batch_of_news(tokens, classes);
  const auto trained = [&](const BackendUse& use, Retention retention) {
    auto [backend, reports] = select_backends(fast_backends(use), use);
    for (const GroupReport& report : reports) EXPECT_THAT(report.failures, testing::IsEmpty()) << report.group;
    auto model = random_model(spec, std::move(backend), use.type, use.device, NumberFormat::kFloat32, classes);
    backpropagate(*model, batch, {5, {0.1, 1}, retention});
    return model;
  };
  const auto expected = trained({at::kCPU, at::kFloat, {spec.encoder.head_depth()}}, Retention::kUsual);
  for (const auto& [name, type] : gpu_precisions()) {
    for (const Retention retention : {Retention::kUsual, Retention::kAll}) {
      const auto model = trained({test_gpu().id(), type, {spec.encoder.head_depth()}}, retention);
      // Most of the error comes from the few units that rounding takes to the other side of ReLU's corner.
      const double tolerance = type == at::kFloat ? 1e-3 : type == at::kHalf ? 0.03 : 0.1;
      double largest = 0;
      for (const Parameter& parameter : model->parameters().all()) {
        if (!parameter.trainable()) continue;
        const double error = relative_error(parameter.gradient, expected->parameters().at(parameter.name).gradient);
        EXPECT_LT(error, tolerance) << name << ", " << parameter.name;
        largest = std::max(largest, error);
      }
      fmt::print("Width {}, {} tokens, {}: each tensor's gradient is within {:.1e} of the CPU's\n",
                 spec.encoder.num_units, batch.labels.size(), name, largest);
    }
  }
}

TEST(RealSize, OneWideLayerHasTheCpusGradients) {
  if (is_simulated())
    return expect_the_cpus_gradients("{num_layers: 1, num_units: 64, num_heads: 1, ffn_inner_dim: 128}", 300, 400);
  expect_the_cpus_gradients("{num_layers: 1, num_units: 1024, num_heads: 16, ffn_inner_dim: 4096}", 32'000, 20'000);
}

TEST(RealSize, OneOfInitsLayersHasTheCpusGradients) {
  expect_the_cpus_gradients(
      "{num_layers: 1, num_units: 128, num_heads: 4, ffn_inner_dim: 256, positions: rotary, share_embeddings: all, "
      "attention_dropout: 0, ffn_dropout: 0}",
      is_simulated() ? 300 : 8000, is_simulated() ? 100 : 20'000);
}

// As Linear takes a weight's gradient, for every number of tokens that a large micro-batch can have.
TEST(RealSize, AWeightsGradientLosesNoToken) {
  const int64_t most = is_simulated() ? 11'700 : 30'000;
  const BackendUse use{test_gpu().id(), at::kHalf};
  const auto backend = fast_backends(use).front().backend;
  const int64_t multiple = backend->token_multiple();
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{16, 1024}, {128, 128}, {512, 512}}) {
    const auto ones = [&](int64_t width) {
      return at::empty({most, is_simulated() ? 8 : width}, at::device(use.device).dtype(use.type)).fill_(1);
    };
    const Tensor gradient = ones(rows);
    const Tensor input = ones(columns);
    for (int64_t tokens = divide_rounding_up(11'528, multiple) * multiple; tokens <= most; tokens += multiple) {
      const Tensor sums = input.new_zeros({gradient.size(1), input.size(1)}, at::kFloat);
      backend->gemm(gradient.narrow(0, 0, tokens).t(), input.narrow(0, 0, tokens), sums, Write::kAdd);
      ASSERT_TRUE(sums.cpu().eq(tokens).all().item<bool>()) << rows << " x " << columns << ", " << tokens << " tokens";
    }
  }
}

}  // namespace
}  // namespace nmt
