// cuBLAS calls are checked by its documented rules, and that each matrix lies in mapped memory. matrix.cc computes.
#include "libraries/cublas.h"

#include <algorithm>

#include "libraries/simulator.h"

namespace simulator {
namespace {

bool types_are_supported(const Matrix& a, const Matrix& b, const Matrix& c, cublasComputeType_t compute) {
  if (a.type != b.type || (a.type == CUDA_R_16BF && capability() < 80)) return false;
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
      return a.type == CUDA_R_16F && c.type == a.type;
    case CUBLAS_COMPUTE_64F:
      return a.type == CUDA_R_64F && c.type == a.type;
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return a.type == CUDA_R_32F && c.type == a.type;
    case CUBLAS_COMPUTE_32F:
      return (a.type == CUDA_R_32F || a.type == CUDA_R_16F || a.type == CUDA_R_16BF) &&
             (c.type == a.type || c.type == CUDA_R_32F);
    default:
      return false;
  }
}

// TF32 and partial sums in 16 bits are allowed rather than promised. They are always used here, as the less exact.
Arithmetic arithmetic_of(cublasHandle_t handle, cublasComputeType_t compute, const Matrix& result,
                         cudaDataType operands) {
  if (compute == CUBLAS_COMPUTE_16F) return Arithmetic::kFloat16;
  if (compute == CUBLAS_COMPUTE_64F) return Arithmetic::kFloat64;
  if (result.element() == 2 && (handle->math & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == 0)
    return Arithmetic::kSplit;
  const bool allows_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 || (handle->math & 15) == CUBLAS_TF32_TENSOR_OP_MATH;
  return allows_tf32 && operands == CUDA_R_32F && capability() >= 80 ? Arithmetic::kTf32 : Arithmetic::kFloat32;
}

bool record_operands(const Matrix& a, const Matrix& b, const Matrix& result, long batches) {
  for (const Matrix* each : {&a, &b, &result}) {
    for (long i = 0; i < batches * each->columns; ++i) {
      const long first = i / each->columns * each->batch_stride + i % each->columns * each->leading;
      if (!record_access(each->start() + first * each->element(), each->rows * each->element(), each == &result))
        return fail(cudaErrorLaunchFailure), false;
    }
  }
  return true;
}

}  // namespace

cublasStatus_t gemm(const char* function, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, long m,
                    long n, long k, const void* alpha, Matrix a, Matrix b, const void* beta, Matrix c, long batches,
                    cublasComputeType_t compute, const Epilogue& epilogue) {
  LOCKED;
  if (enter() != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (const int error = injected("gemm")) {
    if (error == CUBLAS_STATUS_EXECUTION_FAILED) fail(cudaErrorIllegalAddress);  // An earlier kernel's fault.
    return static_cast<cublasStatus_t>(error);
  }
  const bool at = op_a != CUBLAS_OP_N, bt = op_b != CUBLAS_OP_N;
  a.rows = at ? k : m, a.columns = at ? m : k, b.rows = bt ? n : k, b.columns = bt ? k : n, c.rows = m, c.columns = n;
  a.is_transposed = at, b.is_transposed = bt;
  const auto refuse = [&](const char* why, cublasStatus_t status = CUBLAS_STATUS_INVALID_VALUE) {
    complain("%s: %s (%c%c m=%ld n=%ld k=%ld lda=%ld ldb=%ld ldc=%ld %s,%s>%s)", function, why, "NT"[at], "NT"[bt], m,
             n, k, a.leading, b.leading, c.leading, a.name(), b.name(), c.name());
    return status;
  };
  if (m < 0 || n < 0 || k < 0 || batches < 0) return refuse("a negative size");
  const bool scalars_on_device = handle->pointers == CUBLAS_POINTER_MODE_DEVICE;
  if (is_device(alpha) != scalars_on_device || is_device(beta) != scalars_on_device)
    return refuse("alpha or beta is on the wrong side");
  if (!types_are_supported(a, b, c, compute)) return refuse("unsupported types", CUBLAS_STATUS_NOT_SUPPORTED);
  const bool is_empty = m == 0 || n == 0 || batches == 0;
  for (const Matrix* each : {&a, &b, &c}) {
    if (each->leading < std::max(1L, each->rows)) return refuse("a leading dimension is too small");
    if (each->rows == 0 || each->columns == 0 || is_empty) continue;
    if (!each->is_aligned(each->element())) return refuse("a misaligned matrix");
    if (!is_mapped(each->data, each->bytes(batches))) return refuse("a matrix is not in mapped device memory");
    if (each != &c && each->start() < c.start() + c.bytes(batches) && c.start() < each->start() + each->bytes(batches))
      return refuse("the result overlaps an operand");
  }
  if (epilogue.bias != nullptr && !is_mapped(epilogue.bias, m * c.element()))
    return refuse("the bias is not in mapped device memory");
  if (epilogue.addend != nullptr && !is_mapped(epilogue.addend, c.bytes(batches)))
    return refuse("C is not in mapped device memory");
  if (epilogue.bias_gradient != nullptr && !is_mapped(epilogue.bias_gradient, m * c.element()))
    return refuse("the bias's gradient is not in mapped device memory");
  if (epilogue.mask != nullptr && (epilogue.mask_leading % 128 != 0 || epilogue.mask_leading < m ||
                                   !is_mapped(epilogue.mask, n * epilogue.mask_leading / 8)))
    return refuse("the mask's columns are not whole multiples of 128 bits, in mapped device memory");
  begin_operation(handle->stream, function);
  const bool is_fast = a.is_aligned(16) && b.is_aligned(16) && c.is_aligned(16);  // What tensor cores run best on.
  trace("blas\t%s %s>%s%s%s\t%c%c\t%ld\t%ld\t%ld\t%ld\t%d", function, a.name(), c.name(),
        arithmetic_of(handle, compute, c, a.type) == Arithmetic::kTf32 ? " tf32" : "", is_fast ? "" : " unaligned",
        "NT"[at], "NT"[bt], m, n, k, batches, stream_number(handle->stream));
  if (!is_executing() || is_empty) return CUBLAS_STATUS_SUCCESS;
  if (!record_operands(a, b, c, batches)) return CUBLAS_STATUS_EXECUTION_FAILED;
  multiply(alpha, a, b, beta, c, batches, arithmetic_of(handle, compute, c, a.type), epilogue);
  return CUBLAS_STATUS_SUCCESS;
}

namespace {

// y = alpha * a * x + beta * y, as one row: y' = alpha * x' * a' + beta * y'. A vector's step is its leading dimension.
cublasStatus_t gemv(const char* function, cublasHandle_t handle, const void* alpha, Matrix a, Matrix x,
                    const void* beta, Matrix y) {
  LOCKED;
  if (enter() != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
  for (const Matrix& each : {a, x, y}) {
    const bool is_reachable =
        each.rows * each.columns == 0 || is_mapped(each.data, each.bytes(1)) ||
        (each.data == y.data && y.columns == 1 && !is_device(y.data));  // A dot product for the host.
    if (each.leading < std::max(1L, each.rows) || !is_reachable)
      return complain("%s: a bad stride, or not in mapped device memory", function), CUBLAS_STATUS_INVALID_VALUE;
  }
  begin_operation(handle->stream, function);
  trace("blas\t%s\tNN\t%ld\t1\t%ld\t1\t%d", function, a.rows, a.columns, stream_number(handle->stream));
  a.is_transposed = !a.is_transposed;
  if (!is_executing()) return CUBLAS_STATUS_SUCCESS;
  if (!record_operands(a, x, y, 1)) return CUBLAS_STATUS_EXECUTION_FAILED;
  multiply(alpha, x, a, beta, y, 1, a.type == CUDA_R_64F ? Arithmetic::kFloat64 : Arithmetic::kFloat32);
  return CUBLAS_STATUS_SUCCESS;
}

Matrix vector_of(const void* data, cudaDataType type, long count, long step) { return {data, type, step, 0, 1, count}; }

template <typename T>
cublasStatus_t dot(const char* function, cublasHandle_t handle, int n, const T* x, int x_step, const T* y, int y_step,
                   T* result) {
  if (is_device(result) != (handle->pointers == CUBLAS_POINTER_MODE_DEVICE))
    return complain("%s: the result is on the wrong side", function), CUBLAS_STATUS_INVALID_VALUE;
  if (!is_device(result)) wait_for_stream(handle->stream, function);
  const cudaDataType type = sizeof(T) == 8 ? CUDA_R_64F : CUDA_R_32F;
  const T one = 1, zero = 0;
  return gemv(function, handle, &one, vector_of(x, type, n, x_step), vector_of(y, type, n, y_step), &zero,
              vector_of(result, type, 1, 1));
}

}  // namespace
}  // namespace simulator

using namespace simulator;
using Op = cublasOperation_t;

EXPORT cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  LOCKED;
  trace("query\tcublasCreate");
  if (enter() != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (const int error = injected("cublas_create")) return static_cast<cublasStatus_t>(error);
  if (!charge(8 * kMiB)) return CUBLAS_STATUS_ALLOC_FAILED;  // A guess.
  return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
EXPORT cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  return handle->math = math, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* math) {
  return *math = handle->math, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return handle->pointers = mode, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return *mode = handle->pointers, CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasSetWorkspace(cublasHandle_t, void* workspace, size_t bytes) {
  LOCKED;
  if (reinterpret_cast<uintptr_t>(workspace) % 256 == 0 && (bytes == 0 || is_mapped(workspace, bytes)))
    return CUBLAS_STATUS_SUCCESS;
  return complain("cuBLAS's workspace is misaligned or unmapped"), CUBLAS_STATUS_INVALID_VALUE;
}

EXPORT cublasStatus_t cublasGemmEx(cublasHandle_t handle, Op ta, Op tb, int m, int n, int k, const void* alpha,
                                   const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                                   int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                   cublasComputeType_t compute, cublasGemmAlgo_t) {
  return gemm("GemmEx", handle, ta, tb, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta, {c, c_type, ldc}, 1,
              compute);
}

EXPORT cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, Op ta, Op tb, int m, int n, int k,
                                                 const void* alpha, const void* a, cudaDataType a_type, int lda,
                                                 long long sa, const void* b, cudaDataType b_type, int ldb,
                                                 long long sb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                                 long long sc, int batches, cublasComputeType_t compute,
                                                 cublasGemmAlgo_t) {
  return gemm("GemmStridedBatchedEx", handle, ta, tb, m, n, k, alpha, {a, a_type, lda, sa}, {b, b_type, ldb, sb}, beta,
              {c, c_type, ldc, sc}, batches, compute);
}

EXPORT cublasStatus_t cublasSgemm(cublasHandle_t handle, Op ta, Op tb, int m, int n, int k, const float* alpha,
                                  const float* a, int lda, const float* b, int ldb, const float* beta, float* c,
                                  int ldc) {
  return gemm("Sgemm", handle, ta, tb, m, n, k, alpha, {a, CUDA_R_32F, lda}, {b, CUDA_R_32F, ldb}, beta,
              {c, CUDA_R_32F, ldc}, 1, CUBLAS_COMPUTE_32F);
}

EXPORT cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, Op ta, Op tb, int m, int n, int k,
                                                const float* alpha, const float* a, int lda, long long sa,
                                                const float* b, int ldb, long long sb, const float* beta, float* c,
                                                int ldc, long long sc, int batches) {
  return gemm("SgemmStridedBatched", handle, ta, tb, m, n, k, alpha, {a, CUDA_R_32F, lda, sa}, {b, CUDA_R_32F, ldb, sb},
              beta, {c, CUDA_R_32F, ldc, sc}, batches, CUBLAS_COMPUTE_32F);
}

EXPORT cublasStatus_t cublasSgemv(cublasHandle_t handle, Op op, int m, int n, const float* alpha, const float* a,
                                  int lda, const float* x, int x_step, const float* beta, float* y, int y_step) {
  const bool transposed = op != CUBLAS_OP_N;
  return gemv("Sgemv", handle, alpha, {a, CUDA_R_32F, lda, 0, m, n, transposed},
              vector_of(x, CUDA_R_32F, transposed ? m : n, x_step), beta,
              vector_of(y, CUDA_R_32F, transposed ? n : m, y_step));
}

EXPORT cublasStatus_t cublasSdot(cublasHandle_t handle, int n, const float* x, int x_step, const float* y, int y_step,
                                 float* result) {
  return dot("Sdot", handle, n, x, x_step, y, y_step, result);
}

EXPORT cublasStatus_t cublasDdot(cublasHandle_t handle, int n, const double* x, int x_step, const double* y, int y_step,
                                 double* result) {
  return dot("Ddot", handle, n, x, x_step, y, y_step, result);
}
