#include "backend/cuda/cublas_backend.h"

#include "backend/cuda/cublas.h"
#include "backend/cuda/launchers.h"
#include "backend/reference/reference_backend.h"
#include "runtime/cuda.h"

namespace nmt {
namespace {

using cublas::Finish;

class CublasBackend final : public ReferenceBackend {
 public:
  explicit CublasBackend(c10::Device device)
      : ReferenceBackend(device), capability_(cuda::capability_of(device.index())) {}

  std::string name() const override { return "cuBLAS"; }

  // On these GPUs, cuBLAS 12.6.3 to 13.4 can leave out the terms of a long sum that lie past the last multiple of 64
  // (NVIDIA's known issue 6580689). A weight's gradient is a sum over the tokens.
  int64_t token_multiple() const override {
    return capability_ >= 90 && capability_ < 120 ? 64 : Backend::token_multiple();
  }

  // cuBLASLt has epilogues for a bias and ReLU, but none for dropout.
  bool fuses_epilogue(const Pointwise& step, bool has_residual) const override {
    return !has_residual && step.dropout.rate == 0 &&
           (step.bias.defined() ? step.bias_copy.defined() : step.activation == Activation::kIdentity);
  }

  void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    cublas::gemm(left, right, result, write);
  }

  bool try_fused_linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
                        const Tensor& output) override {
    if (!fuses_epilogue(step, residual.defined())) return false;
    if (!step.bias.defined()) {
      gemm(input, weight.t(), output, Write::kReplace);
      return true;
    }
    return cublas::matmul({.left = input,
                           .right = weight.t(),
                           .result = output,
                           .finish = step.activation == Activation::kRelu ? Finish::kBiasAndRelu : Finish::kBias,
                           .bias = step.bias_copy,
                           .relu_mask = step.relu_mask,
                           .sums_in_float16 = sums_in_float16(output.scalar_type())});
  }

  bool fuses_relu_backward(int64_t width, at::ScalarType type) const override {
    return type != at::kFloat && kernels::gpu::can_mask_relu(width);
  }

  bool try_gemm_through_relu(const Tensor& left, const Tensor& right, const Pointwise& step, const Tensor& result,
                             const Tensor& bias_gradient) override {
    const Tensor sums = bias_gradient.defined() ? result.new_empty({result.size(1)}) : Tensor();
    const bool is_done = cublas::matmul({.left = left,
                                         .right = right,
                                         .result = result,
                                         .factor = step.dropout.mask().scale,
                                         .finish = Finish::kReluBackward,
                                         .bias = sums,
                                         .relu_mask = step.relu_mask,
                                         .sums_in_float16 = sums_in_float16(result.scalar_type())});
    if (is_done && sums.defined()) bias_gradient.add_(sums);
    return is_done;
  }

 private:
  int capability_;
};

}  // namespace

std::unique_ptr<Backend> make_cublas_backend(c10::Device device) { return std::make_unique<CublasBackend>(device); }

}  // namespace nmt
