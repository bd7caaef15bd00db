// What cuBLAS and cuBLASLt share.
#pragma once

#include <cublas_v2.h>

#include "libraries/matrix.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST;
};

namespace simulator {

// Checks, traces and computes one call. The matrices' sizes follow from m, n and k.
cublasStatus_t gemm(const char* function, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, long m,
                    long n, long k, const void* alpha, Matrix a, Matrix b, const void* beta, Matrix c, long batches,
                    cublasComputeType_t compute, const Epilogue& epilogue = {});

}  // namespace simulator
