// The simulator refuses the calls that a 12 GB GPU would.
#include <cublas_v2.h>

#include "controls/support.cuh"

__global__ void plain(float*) {}
__global__ void __launch_bounds__(64) bounded(float*) {}

int main() {
  float *a, *huge, host[64] = {42}, one = 1;
  cudaMalloc(&a, 3 * sizeof host);
  expect("a copy past the end", cudaMemcpy(a + 160, host, sizeof host, cudaMemcpyHostToDevice) != cudaSuccess);
  expect("more than the GPU holds", cudaMalloc(&huge, size_t{13} << 30) == cudaErrorMemoryAllocation);
  cudaGetLastError();

  const auto launch = [&](void (*kernel)(float*), dim3 grid, dim3 block, size_t shared) {
    kernel<<<grid, block, shared>>>(a);
    return cudaGetLastError();
  };
  expect("a good launch", launch(plain, 1, 1024, 48 << 10) == cudaSuccess);
  expect("an empty grid", launch(plain, 0, 32, 0) != cudaSuccess);
  expect("a tall grid", launch(plain, {1, 65536}, 32, 0) != cudaSuccess);
  expect("launch bounds", launch(bounded, 1, 128, 0) != cudaSuccess);
  expect("shared memory without asking", launch(plain, 1, 32, 49 << 10) != cudaSuccess);
  expect("more shared memory than the GPU's",
         cudaFuncSetAttribute(plain, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10) != cudaSuccess);

  cublasHandle_t blas;
  cublasCreate(&blas);
  const auto multiply = [&](const float* left, int leading, float* result) {
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, left, leading, a + 64, 8, &one, result, 8);
  };
  expect("a good GEMM", multiply(a, 8, a + 128) == CUBLAS_STATUS_SUCCESS);
  expect("a short leading dimension", multiply(a, 7, a + 128) != CUBLAS_STATUS_SUCCESS);
  expect("an operand on the host", multiply(host, 8, a + 128) != CUBLAS_STATUS_SUCCESS);
  expect("a result over an operand", multiply(a, 8, a) != CUBLAS_STATUS_SUCCESS);

  const int status = in_child([&] { return *static_cast<volatile float*>(a) == 0; });
  expect("the host faults on a device pointer", WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
  return failures;
}
