#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include "ops/fused_attention.h"
#include "ops/gpu_ops.h"
#include "ops/portable_ops.h"
#include "ops/raw_views.h"
#include "ops/selection.h"

// The fast forms for a card.
namespace nmt {
namespace {

constexpr int64_t kMostFlashDepth = 192;  // Consumer cards lack the shared memory for a deeper backward.

cudaDataType cuda_type(const Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat) return CUDA_R_32F;
  return tensor.scalar_type() == at::kHalf ? CUDA_R_16F : CUDA_R_16BF;
}

// 16-bit factors, summed in float32 into a result of either type: weight gradients are added in place, and can't
// overflow. The handle, with its stream and workspace, is LibTorch's.
class CublasProducts final : public PortableOps {
 public:
  using PortableOps::PortableOps;

  std::string name() const override { return "cuBLAS"; }

  void multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    if (left.scalar_type() == at::kFloat) {
      result.addmm_(left, right, /*beta=*/write == Write::kAdd ? 1 : 0);
      return;
    }
    // cuBLAS is column-major, so it is asked for result^T = right^T * left^T.
    const StoredFactor a(right, 0, 0);
    const StoredFactor b(left, 0, 0);
    const auto size = [](int64_t count) { return c10::checked_convert<int>(count, "a matrix size"); };
    const float one = 1;
    const float kept = write == Write::kAdd ? 1 : 0;
    TORCH_CUDABLAS_CHECK(cublasGemmEx(
        at::cuda::getCurrentCUDABlasHandle(), a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
        b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, size(result.size(1)), size(result.size(0)), size(left.size(1)), &one,
        a.matrix.data, cuda_type(right), size(a.matrix.stride), b.matrix.data, cuda_type(left), size(b.matrix.stride),
        &kept, result.data_ptr(), cuda_type(result), size(result.stride(0)), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
};

void launch_on_current_stream(const std::function<void(kernels::gpu::Stream)>& launch) {
  launch(c10::cuda::getCurrentCUDAStream().stream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

std::vector<FastForm> cuda_forms(const OpsUse& use) {
  std::vector<FastForm> forms = {{std::make_shared<CublasProducts>(use.device), {OpsPath::kProducts}},
                                 {make_gpu_ops(use.device, launch_on_current_stream),
                                  {OpsPath::kEmbedding, OpsPath::kPointwise, OpsPath::kNorm, OpsPath::kLoss,
                                   OpsPath::kDecoding, OpsPath::kOptimizer}}};
  if (use.head_depth % 8 != 0) return forms;
  if (at::cuda::getDeviceProperties(use.device.index())->major >= 8 && use.type != at::kFloat &&
      use.head_depth <= kMostFlashDepth)
    forms.push_back({make_flash_attention(use.device), {OpsPath::kAttention}});
  forms.push_back({make_efficient_attention(use.device), {OpsPath::kAttention}});
  return forms;
}

}  // namespace nmt
