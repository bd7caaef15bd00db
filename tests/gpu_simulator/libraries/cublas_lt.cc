// cuBLASLt's matmul with the epilogues for a bias and ReLU, on batches of plain column-major matrices.
#include <cublasLt.h>

#include <cstring>

#include "libraries/cublas.h"
#include "libraries/simulator.h"

namespace simulator {
namespace {

struct Matmul {
  cublasComputeType_t compute;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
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

}  // namespace
}  // namespace simulator

using namespace simulator;

extern "C" void simulator_lacks(const char* name);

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

// Preferences only steer the choice of an algorithm, and there is one.
EXPORT cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return *preference = new cublasLtMatmulPreferenceOpaque_t, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return delete preference, CUBLAS_STATUS_SUCCESS;
}
EXPORT cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t,
                                                           cublasLtMatmulPreferenceAttributes_t, const void*, size_t) {
  return CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,
                                                     cublasLtMatmulHeuristicResult_t results[], int* count) {
  return results[0] = {}, *count = 1, CUBLAS_STATUS_SUCCESS;
}

EXPORT cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle, const void* alpha,
                                     const void* a_data, cublasLtMatrixLayout_t a_layout, const void* b_data,
                                     cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_data,
                                     cublasLtMatrixLayout_t c_layout, void* d_data, cublasLtMatrixLayout_t d_layout,
                                     const cublasLtMatmulAlgo_t*, void* workspace, size_t workspace_bytes,
                                     cudaStream_t stream) {
  const auto& [compute, op_a, op_b, epilogue, bias] = *reinterpret_cast<const Matmul*>(handle);
  if ((c_data != d_data && c_layout != d_layout) ||
      (epilogue != CUBLASLT_EPILOGUE_DEFAULT && epilogue != CUBLASLT_EPILOGUE_BIAS &&
       epilogue != CUBLASLT_EPILOGUE_RELU_BIAS))
    simulator_lacks("cublasLtMatmul with this epilogue, or with C laid out unlike D");
  const Matrix a = matrix_at(a_layout, a_data), b = matrix_at(b_layout, b_data), d = matrix_at(d_layout, d_data);
  const bool at = op_a != CUBLAS_OP_N, bt = op_b != CUBLAS_OP_N;
  const long k = at ? a.rows : a.columns;
  if ((at ? a.columns : a.rows) != d.rows || (bt ? b.rows : b.columns) != d.columns || (bt ? b.columns : b.rows) != k)
    return complain("cublasLtMatmul: the sizes don't agree"), CUBLAS_STATUS_INVALID_VALUE;
  const auto batches = [](cublasLtMatrixLayout_t layout) { return reinterpret_cast<const Layout*>(layout)->batches; };
  if (batches(a_layout) != batches(d_layout) || batches(b_layout) != batches(d_layout))
    return complain("cublasLtMatmul: the batch counts don't agree"), CUBLAS_STATUS_INVALID_VALUE;
  cublasContext context{stream};
  if (const auto status = cublasSetWorkspace(&context, workspace, workspace_bytes); status != CUBLAS_STATUS_SUCCESS)
    return status;
  return gemm(
      "LtMatmul", &context, op_a, op_b, d.rows, d.columns, k, alpha, a, b, beta, d, batches(d_layout), compute,
      {epilogue != CUBLASLT_EPILOGUE_DEFAULT ? bias : nullptr, epilogue == CUBLASLT_EPILOGUE_RELU_BIAS, c_data});
}
