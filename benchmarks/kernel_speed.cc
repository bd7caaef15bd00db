// Times each CPU kernel on an update of workload "small", beside the reference. Prints milliseconds.
#include <ATen/ops/randn.h>
#include <fmt/format.h>

#include "backend/selection.h"
#include "runtime/arena.h"
#include "timing.h"

namespace nmt {
namespace {

constexpr int64_t kTokens = 2048;
constexpr int64_t kWidth = 256;
constexpr int64_t kInner = 1024;
constexpr int64_t kVocabulary = 8000;
constexpr Dropout kDropout{.rate = 0.1, .key = 1};

std::vector<std::pair<std::string, double>> time_kernels(Backend& backend, at::ScalarType type) {
  std::vector<std::pair<std::string, double>> times;
  const auto time = [&](const char* name, const std::function<void()>& work) {
    times.emplace_back(name, 1000 * seconds_per_call(work, 0.1));
  };
  const Tensor stream = at::randn({kTokens, kWidth});
  const Tensor normed = stream.to(type, false, /*copy=*/true);
  const Tensor hidden = at::randn({kTokens, kInner}).to(type);
  const Tensor weight_gradient = at::randn({kInner, kWidth});
  const Tensor weight = weight_gradient.mul(0.03).to(type);
  const Tensor vectors = at::randn({3, kWidth});
  const Tensor bias = at::randn({kVocabulary});
  const Pointwise relu{bias.narrow(0, 0, kInner), Activation::kRelu, kDropout};
  time("linear, ReLU, dropout", [&] { backend.linear(normed, weight, relu, {}, hidden); });
  time("input gradient", [&] { backend.matmul(hidden, weight); });
  time("weight gradient", [&] { backend.gemm(hidden.t(), normed, weight_gradient, Write::kAdd); });
  time("ReLU backward",
       [&] { backend.activate_backward(relu, hidden, hidden, hidden.new_empty(hidden.sizes()), relu.bias); });
  time("layer norm", [&] { backend.layer_norm(stream, {vectors[0], vectors[1]}, type); });
  time("layer norm backward", [&] {
    backend.layer_norm_backward(stream, {vectors[0], vectors[1]}, normed, stream.new_empty(stream.sizes()),
                                Write::kReplace, vectors[1], vectors[2]);
  });

  std::vector<int32_t> offsets = {0};
  while (offsets.back() < kTokens)
    offsets.push_back(std::min<int32_t>(kTokens, offsets.back() + 8 + static_cast<int32_t>(offsets.size() % 14)));
  const AttentionLayout layout{offsets, offsets, 4, true, kDropout};
  const auto parts = at::randn({7, kTokens, kWidth}).to(type).unbind();
  time("attention", [&] { backend.attention({parts[0], parts[1], parts[2]}, layout); });
  time("attention backward", [&] {
    backend.attention_backward({parts[0], parts[1], parts[2]}, layout, {}, parts[3], {parts[4], parts[5], parts[6]});
  });

  const Tensor logits = at::randn({256, kVocabulary}).to(type);
  const Tensor sum = stream.new_ones({}, at::kDouble);
  time("loss, 256 rows",
       [&] { backend.cross_entropy(logits, bias, stream.new_ones({256}, at::kInt), {0.1, 1}, bias.clone(), sum); });
  const auto flat = at::randn({4, 1 << 21}).abs_().unbind();
  const AdamBuffers buffers{flat[0], flat[1], flat[2], flat[3]};
  time("Adam, 2 million weights", [&] { backend.adam({&buffers, 1}, {9, 1e-3, 0.999, 0.999, 1e-7}, {sum}); });
  return times;
}

}  // namespace
}  // namespace nmt

int main() {  // NOLINT(bugprone-exception-escape)
  nmt::cpu_arena();
  const auto fast = nmt::select_backends(nmt::fast_backends({}), {}).backend;
  const std::array columns = {nmt::time_kernels(*nmt::make_reference_backend(at::kCPU), at::kFloat),
                              nmt::time_kernels(*fast, at::kFloat), nmt::time_kernels(*fast, at::kHalf),
                              nmt::time_kernels(*fast, at::kBFloat16)};
  fmt::print("| Milliseconds, {} | Reference | float32 | float16 | bfloat16 |\n|---|---|---|---|---|\n", fast->name());
  for (size_t row = 0; row < columns[0].size(); ++row) {
    fmt::print("| {} |", columns[0][row].first);
    for (const auto& column : columns) fmt::print(" {:.2f} |", column[row].second);
    fmt::print("\n");
  }
}
