#include "backend/cuda/cublas.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAStream.h>
#include <c10/util/TypeCast.h>

#include <bit>

#include "backend/raw_views.h"

// cuBLAS is column-major, so it is asked for result^T = right^T * left^T.
namespace nmt::cublas {
namespace {

template <typename Opaque>
using Owned = std::unique_ptr<Opaque, cublasStatus_t (*)(Opaque*)>;

cudaDataType cuda_type(const Tensor& tensor) {
  if (tensor.scalar_type() == at::kFloat) return CUDA_R_32F;
  return tensor.scalar_type() == at::kHalf ? CUDA_R_16F : CUDA_R_16BF;
}

cublasComputeType_t compute_type(const Tensor& operand, bool in_float16) {
  if (in_float16) return CUBLAS_COMPUTE_16F;
  const bool tf32 = operand.scalar_type() == at::kFloat && at::globalContext().allowTF32CuBLAS();
  return tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// A scalar in the type of the sums.
class Factor {
 public:
  Factor(float value, bool in_float16) : wide_(value), narrow_(value), in_float16_(in_float16) {}
  const void* address() const { return in_float16_ ? static_cast<const void*>(&narrow_) : &wide_; }

 private:
  float wide_;
  c10::Half narrow_;
  bool in_float16_;
};

StoredOperand storage_of(const Tensor& matrices) { return {matrices.dim() == 3 ? matrices[0] : matrices, 0, 0}; }

cublasOperation_t operation_for(const StoredOperand& operand) { return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

Owned<cublasLtMatrixLayoutOpaque_t> layout_of(const Tensor& matrices) {
  const StoredOperand stored = storage_of(matrices);
  cublasLtMatrixLayout_t layout = nullptr;
  TORCH_CUDABLAS_CHECK(cublasLtMatrixLayoutCreate(&layout, cuda_type(matrices),
                                                  matrices.size(stored.transposed ? -2 : -1),
                                                  matrices.size(stored.transposed ? -1 : -2), stored.matrix.stride));
  Owned<cublasLtMatrixLayoutOpaque_t> owned(layout, cublasLtMatrixLayoutDestroy);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    TORCH_CUDABLAS_CHECK(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value));
  };
  if (matrices.dim() == 3) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(matrices.size(0)));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.stride(0));
  }
  return owned;
}

cublasLtEpilogue_t epilogue_of(const Matmul& job) {
  if (job.finish == Finish::kReluBackward)
    return job.bias.defined() ? CUBLASLT_EPILOGUE_DRELU_BGRAD : CUBLASLT_EPILOGUE_DRELU;
  if (job.finish == Finish::kBiasAndRelu)
    return job.relu_mask.defined() ? CUBLASLT_EPILOGUE_RELU_AUX_BIAS : CUBLASLT_EPILOGUE_RELU_BIAS;
  return job.finish == Finish::kBias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

Owned<cublasLtMatmulDescOpaque_t> description_of(const Matmul& job) {
  cublasLtMatmulDesc_t description = nullptr;
  TORCH_CUDABLAS_CHECK(cublasLtMatmulDescCreate(&description, compute_type(job.left, job.sums_in_float16),
                                                job.sums_in_float16 ? CUDA_R_16F : CUDA_R_32F));
  Owned<cublasLtMatmulDescOpaque_t> owned(description, cublasLtMatmulDescDestroy);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    TORCH_CUDABLAS_CHECK(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, operation_for(storage_of(job.right)));
  set(CUBLASLT_MATMUL_DESC_TRANSB, operation_for(storage_of(job.left)));
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(job));
  if (job.bias.defined()) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, std::bit_cast<uintptr_t>(job.bias.data_ptr()));
  if (job.relu_mask.defined()) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, std::bit_cast<uintptr_t>(job.relu_mask.data_ptr()));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{8} * job.relu_mask.stride(0));  // In bits.
  }
  return owned;
}

// Unless told, cuBLASLt assumes that every matrix starts at a multiple of 256 bytes.
Owned<cublasLtMatmulPreferenceOpaque_t> preference_for(const Matmul& job) {
  cublasLtMatmulPreference_t preference = nullptr;
  TORCH_CUDABLAS_CHECK(cublasLtMatmulPreferenceCreate(&preference));
  Owned<cublasLtMatmulPreferenceOpaque_t> owned(preference, cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    TORCH_CUDABLAS_CHECK(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value));
  };
  uintptr_t addresses = 256;
  for (const Tensor* each : {&job.left, &job.right, &job.result, &job.addend, &job.bias})
    addresses |= each->defined() ? std::bit_cast<uintptr_t>(each->data_ptr()) : 0;
  for (const auto matrix : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    set(matrix, 1U << std::countr_zero(addresses));
  if (!job.sums_in_float16)
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{at::cuda::getCUDABlasLtWorkspaceSize()});
  return owned;
}

// Unless told, cuBLAS may split a sum and keep the parts in the result's 16 bits. LibTorch resets the mode whenever it
// hands out the handle.
cublasHandle_t handle_for(bool in_float16) {
  cublasHandle_t handle = at::cuda::getCurrentCUDABlasHandle();
  if (!in_float16) TORCH_CUDABLAS_CHECK(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  return handle;
}

int size_of(int64_t count) { return c10::checked_convert<int>(count, "a matrix size"); }

}  // namespace

void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) {
  const bool in_float16 = sums_in_float16(result.scalar_type());
  const StoredOperand a = storage_of(right);
  const StoredOperand b = storage_of(left);
  TORCH_CUDABLAS_CHECK(cublasGemmEx(
      handle_for(in_float16), operation_for(a), operation_for(b), size_of(result.size(1)), size_of(result.size(0)),
      size_of(left.size(1)), Factor(1, in_float16).address(), right.data_ptr(), cuda_type(right),
      size_of(a.matrix.stride), left.data_ptr(), cuda_type(left), size_of(b.matrix.stride),
      Factor(write == Write::kAdd ? 1 : 0, in_float16).address(), result.data_ptr(), cuda_type(result),
      size_of(result.stride(0)), compute_type(left, in_float16), CUBLAS_GEMM_DEFAULT));
}

void batched_gemm(const Tensor& left, const Tensor& right, float factor, const Tensor& addend, float addend_factor,
                  const Tensor& result) {
  if (matmul({left, right, result, factor, addend, addend_factor})) return;
  if (addend.defined()) result.copy_(addend);  // Plain cuBLAS only adds in place.
  const StoredOperand a = storage_of(right);
  const StoredOperand b = storage_of(left);
  TORCH_CUDABLAS_CHECK(cublasGemmStridedBatchedEx(
      handle_for(/*in_float16=*/false), operation_for(a), operation_for(b), size_of(result.size(2)),
      size_of(result.size(1)), size_of(left.size(2)), &factor, right.data_ptr(), cuda_type(right),
      size_of(a.matrix.stride), right.stride(0), left.data_ptr(), cuda_type(left), size_of(b.matrix.stride),
      left.stride(0), &addend_factor, result.data_ptr(), cuda_type(result), size_of(result.stride(1)), result.stride(0),
      size_of(result.size(0)), compute_type(left, /*in_float16=*/false), CUBLAS_GEMM_DEFAULT));
}

bool matmul(const Matmul& job) {
  const auto description = description_of(job);
  const auto a = layout_of(job.right);
  const auto b = layout_of(job.left);
  const auto c = layout_of(job.result);
  cublasLtHandle_t handle = at::cuda::getCurrentCUDABlasLtHandle();
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, description.get(), a.get(), b.get(), c.get(),
                                                               c.get(), preference_for(job).get(), 1, &best, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) TORCH_CUDABLAS_CHECK(status);
  if (found == 0) return false;
  TORCH_CUDABLAS_CHECK(cublasLtMatmul(
      handle, description.get(), Factor(job.factor, job.sums_in_float16).address(), job.right.data_ptr(), a.get(),
      job.left.data_ptr(), b.get(), Factor(job.addend_factor, job.sums_in_float16).address(),
      (job.addend.defined() ? job.addend : job.result).data_ptr(), c.get(), job.result.data_ptr(), c.get(), &best.algo,
      at::cuda::getCUDABlasLtWorkspace(), at::cuda::getCUDABlasLtWorkspaceSize(), c10::cuda::getCurrentCUDAStream()));
  return true;
}

}  // namespace nmt::cublas
