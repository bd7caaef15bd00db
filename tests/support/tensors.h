#pragma once

#include <ATen/ops/empty.h>

#include "backend/dispatcher.h"
#include "backend/selection.h"
#include "base/random.h"
#include "batch/batch.h"
#include "model/losses.h"

namespace nmt {

inline Tensor random_tensor(at::IntArrayRef shape, uint64_t seed) {
  Tensor tensor = at::empty(shape, at::kFloat);
  RandomStream random(seed);
  write_from_host(tensor, [&](int64_t, std::span<float> values) {
    for (float& value : values) value = static_cast<float>(random.normal());
  });
  return tensor;
}

// The L2 distance, over the norm of `expected`.
inline double relative_error(const Tensor& actual, const Tensor& expected) {
  const Tensor wanted = expected.cpu().to(at::kDouble);
  return actual.cpu().to(at::kDouble).sub(wanted).norm().item<double>() / wanted.norm().item<double>();
}

constexpr int64_t kTestVocabulary = 53;

inline TokenIds random_sentence(RandomStream& random, uint64_t longest) {
  TokenIds ids(1 + random.below(longest));
  for (TokenId& id : ids) id = static_cast<TokenId>(3 + random.below(kTestVocabulary - 3));
  return ids;
}

inline Batch random_batch(int64_t pairs, uint64_t longest, uint64_t seed) {
  RandomStream random(seed);
  Batch batch;
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const TokenIds source = random_sentence(random, longest);
    batch.add(pair, source, random_sentence(random, longest));
  }
  return batch;
}

// No size is a multiple of a vector's width, so every tail loop runs.
inline ModelSpec test_model_spec() {
  const StackSpec stack{.num_layers = 2, .num_units = 36, .num_heads = 3, .ffn_inner_dim = 50};
  return {stack, stack};
}

inline std::unique_ptr<Backend> best_cpu_backend() {
  Routes routes;
  routes.fill(make_cpu_backend(*cpu_kernels()));
  return make_dispatcher(routes, make_reference_backend(at::kCPU));
}

// Biases, norms and adapters are random too: their usual zeros and ones would hide mistakes.
inline std::unique_ptr<Transformer> random_model(const ModelSpec& config,
                                                 std::unique_ptr<Backend> backend = best_cpu_backend(),
                                                 at::ScalarType type = at::kFloat, c10::Device device = at::kCPU,
                                                 NumberFormat matrices = NumberFormat::kFloat32,
                                                 int64_t classes = kTestVocabulary) {
  auto model = std::make_unique<Transformer>(config, VocabularySizes{classes, classes}, type);
  model->parameters().choose_storage([&](const Parameter& matrix) {
    return WeightStorage{matrix.adapted_blocks.empty() ? matrices : NumberFormat::kFloat32, matrix.is_base};
  });
  model->allocate(device, std::move(backend));
  model->parameters().initialize(1);
  for (const Parameter& parameter : model->parameters().all()) {
    if (parameter.shape.size() == 1 || parameter.name.ends_with(kLoraB) || parameter.name.ends_with(kLoraRows))
      parameter.value.add_(random_tensor(parameter.shape, derive_key(2, parameter.name)).to(device), 0.2);
  }
  model->parameters().refresh_compute_copy();
  model->parameters().allocate_gradients();
  return model;
}

// Adds to the model's gradients, and returns the summed loss.
inline double backpropagate(const Transformer& model, const Batch& batch, const TrainingOptions& options) {
  const Tensor loss = model.parameters().weights().new_zeros({}, at::kDouble);
  accumulate_gradients(model, batch, options, loss);
  return loss.item<double>();
}

}  // namespace nmt
