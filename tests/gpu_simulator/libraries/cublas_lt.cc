// cuBLASLt's matmul with the epilogues for a bias, ReLU and its backward, on batches of plain column-major matrices.
#include <cublasLt.h>

#include <cstring>

#include "libraries/cublas.h"
#include "libraries/simulator.h"

extern "C" void simulator_lacks(const char* name);

namespace simulator {
namespace {

struct Matmul {
  cublasComputeType_t compute;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
  void* mask = nullptr;
  int64_t mask_leading = 0;
};

struct Layout {
  Matrix matrix;
  int32_t batches = 1;
};

template <typename T>
cublasStatus_t assign(T& attribute, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) return complain("cuBLASLt: an attribute of the wrong size"), CUBLAS_STATUS_INVALID_VALUE;
  return std::memcpy(static_cast<void*>(&attribute), value, bytes), CUBLAS_STATUS_SUCCESS;
}

Matrix matrix_at(cublasLtMatrixLayout_t layout, const void* data) {
  Matrix matrix = reinterpret_cast<const Layout*>(layout)->matrix;
  return matrix.data = data, matrix;
}

Epilogue epilogue_of(const Matmul& job, const void* addend) {
  switch (job.epilogue) {
    case CUBLASLT_EPILOGUE_DEFAULT:
      return {nullptr, false, addend};
    case CUBLASLT_EPILOGUE_BIAS:
      return {job.bias, false, addend};
    case CUBLASLT_EPILOGUE_RELU_BIAS:
      return {job.bias, true, addend};
    case CUBLASLT_EPILOGUE_RELU_AUX_BIAS:
      return {job.bias, true, addend, job.mask, job.mask_leading};
    case CUBLASLT_EPILOGUE_DRELU:
      return {nullptr, false, addend, job.mask, job.mask_leading};
    case CUBLASLT_EPILOGUE_DRELU_BGRAD:
      return {nullptr, false, addend, job.mask, job.mask_leading, job.bias};
    default:
      return simulator_lacks("cublasLtMatmul with this epilogue"), Epilogue();
  }
}

}  // namespace
}  // namespace simulator

using namespace simulator;

EXPORT cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                               cudaDataType_t) {
  return *operation = reinterpret_cast<cublasLtMatmulDesc_t>(new Matmul{compute}), CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return delete reinterpret_cast<Matmul*>(operation), CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                                     cublasLtMatmulDescAttributes_t attribute, const void* value,
                                                     size_t bytes) {
  Matmul& operation = *reinterpret_cast<Matmul*>(handle);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return assign(operation.op_a, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return assign(operation.op_b, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(operation.epilogue, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return assign(operation.bias, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER) return assign(operation.mask, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD) return assign(operation.mask_leading, value, bytes);
  return simulator_lacks("this attribute of cublasLtMatmulDescSetAttribute"), CUBLAS_STATUS_NOT_SUPPORTED;
}

EXPORT cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                                 uint64_t columns, int64_t leading) {
  auto* made = new Layout{{nullptr, type, leading, 0, static_cast<long>(rows), static_cast<long>(columns)}};
  return *layout = reinterpret_cast<cublasLtMatrixLayout_t>(made), CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                       cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                       size_t bytes) {
  Layout& layout = *reinterpret_cast<Layout*>(handle);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(layout.batches, value, bytes);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) return assign(layout.matrix.batch_stride, value, bytes);
  return simulator_lacks("this attribute of cublasLtMatrixLayoutSetAttribute"), CUBLAS_STATUS_NOT_SUPPORTED;
}

EXPORT cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return delete reinterpret_cast<Layout*>(layout), CUBLAS_STATUS_SUCCESS;
}

// Of the preferences, only the allowed reduction schemes matter here. The one algorithm carries them to the matmul.
EXPORT cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return *preference = new cublasLtMatmulPreferenceOpaque_t{{CUBLASLT_REDUCTION_SCHEME_MASK}}, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return delete preference, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                           cublasLtMatmulPreferenceAttributes_t attribute,
                                                           const void* value, size_t bytes) {
  if (attribute != CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return CUBLAS_STATUS_SUCCESS;
  uint32_t schemes = 0;
  const cublasStatus_t status = assign(schemes, value, bytes);
  return preference->data[0] = schemes, status;
}

EXPORT cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatmulPreference_t preference, int,
                                                     cublasLtMatmulHeuristicResult_t results[], int* count) {
  if (const int error = injected("heuristic")) return *count = 0, static_cast<cublasStatus_t>(error);
  return results[0] = {.algo = {{preference->data[0]}}}, *count = 1, CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle, const void* alpha,
                                     const void* a_data, cublasLtMatrixLayout_t a_layout, const void* b_data,
                                     cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_data,
                                     cublasLtMatrixLayout_t c_layout, void* d_data, cublasLtMatrixLayout_t d_layout,
                                     const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                                     cudaStream_t stream) {
  const Matmul& job = *reinterpret_cast<const Matmul*>(handle);
  const cublasOperation_t op_a = job.op_a, op_b = job.op_b;
  if (c_data != d_data && c_layout != d_layout) simulator_lacks("cublasLtMatmul with C laid out unlike D");
  const Matrix a = matrix_at(a_layout, a_data), b = matrix_at(b_layout, b_data), d = matrix_at(d_layout, d_data);
  const bool at = op_a != CUBLAS_OP_N, bt = op_b != CUBLAS_OP_N;
  const long k = at ? a.rows : a.columns;
  if ((at ? a.columns : a.rows) != d.rows || (bt ? b.rows : b.columns) != d.columns || (bt ? b.columns : b.rows) != k)
    return complain("cublasLtMatmul: the sizes don't agree"), CUBLAS_STATUS_INVALID_VALUE;
  const auto batches = [](cublasLtMatrixLayout_t layout) { return reinterpret_cast<const Layout*>(layout)->batches; };
  if (batches(a_layout) != batches(d_layout) || batches(b_layout) != batches(d_layout))
    return complain("cublasLtMatmul: the batch counts don't agree"), CUBLAS_STATUS_INVALID_VALUE;
  cublasContext context{stream};
  constexpr uint64_t kInResultType = CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
  if (algorithm != nullptr && (algorithm->data[0] & kInResultType) == 0)
    context.math = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  if (const auto status = cublasSetWorkspace(&context, workspace, workspace_bytes); status != CUBLAS_STATUS_SUCCESS)
    return status;
  return gemm("LtMatmul", &context, op_a, op_b, d.rows, d.columns, k, alpha, a, b, beta, d, batches(d_layout),
              job.compute, epilogue_of(job, c_data));
}
