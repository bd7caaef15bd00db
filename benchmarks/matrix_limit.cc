// Prints the tokens per second at which the faster of at::mm and dnnl_sgemm does just a model's linear layers.
#include <ATen/core/Tensor.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/randn.h>
#include <dnnl.h>
#include <fmt/format.h>

#include "timing.h"

namespace {

using at::Tensor;

void by_libtorch(const Tensor& left, const Tensor& right, Tensor result) { at::mm_out(result, left, right); }

void by_onednn(const Tensor& left, const Tensor& right, Tensor result) {  // NOLINT(performance-unnecessary-value-param)
  const auto layout = [](const Tensor& operand) { return operand.is_contiguous() ? 'N' : 'T'; };
  const auto stride = [](const Tensor& operand) { return std::max(operand.stride(0), operand.stride(1)); };
  dnnl_sgemm(layout(left), layout(right), result.size(0), result.size(1), left.size(1), 1, left.data_ptr<float>(),
             stride(left), right.data_ptr<float>(), stride(right), 0, result.data_ptr<float>(), result.size(1));
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 6) {
    fmt::print(stderr, "Usage: matrix_limit LAYERS WIDTH FFN_WIDTH VOCABULARY TOKENS\n");
    return 2;
  }
  const auto number = [&](int index) -> int64_t { return std::stoll(argv[index]); };
  const int64_t layers = number(1);
  const int64_t width = number(2);
  const int64_t tokens = number(5);
  std::array<double, 2> seconds{};
  for (const auto& [count, inputs, outputs] : {std::array<int64_t, 3>{2 * layers, width, 3 * width},
                                               {4 * layers, width, width},
                                               {layers, width, 2 * width},
                                               {2 * layers, width, number(3)},
                                               {2 * layers, number(3), width},
                                               {1, width, number(4)}}) {
    const Tensor input = at::randn({tokens, inputs});
    const Tensor weight = at::randn({outputs, inputs});
    const Tensor output = input.new_zeros({tokens, outputs});
    const Tensor input_gradient = input.clone();
    const Tensor weight_gradient = weight.clone();
    for (const size_t library : {0, 1}) {
      const auto multiply = library == 0 ? by_libtorch : by_onednn;
      const auto train = [&] {
        multiply(input, weight.t(), output);
        multiply(output, weight, input_gradient);
        multiply(output.t(), input, weight_gradient);
      };
      seconds[library] += static_cast<double>(count) * nmt::seconds_per_call(train, 0.3);
    }
  }
  fmt::print("{}\n", static_cast<double>(tokens) / std::min(seconds[0], seconds[1]));
}
