// Products by wmma, mma and cuBLAS. The operands are small whole numbers, so every answer is exact.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "controls/support.cuh"

namespace wmma = nvcuda::wmma;

// All are 16x16 and row-major.
float left(int i) { return i * 7 % 11 - 5; }
float right(int i) { return i * 5 % 13 - 6; }

float expected_product(int i) {
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += left(i / 16 * 16 + k) * right(k * 16 + i % 16);
  return sum;
}

template <typename T>
__global__ void by_wmma(const T* a, const T* b, float* c) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::col_major> transposed_b;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, T, wmma::col_major> transposed_a;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0);
  wmma::load_matrix_sync(transposed_b, b, 16);
  wmma::load_matrix_sync(transposed_a, a, 16);
  wmma::mma_sync(sums, transposed_b, transposed_a, sums);
  wmma::store_matrix_sync(c, sums, 16, wmma::mem_col_major);
}

template <typename T>
__global__ void by_mma(const T* a, const T* b, float* c) {
  __shared__ alignas(16) T tiles[2][256];
  const int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) tiles[0][i] = a[i], tiles[1][i] = b[i];
  __syncwarp();
  const auto row = [&](int tile) -> unsigned {
    return __cvta_generic_to_shared(&tiles[tile][lane % 16 * 16 + lane / 16 * 8]);
  };
  unsigned x[4], y[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(row(0))
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(y[0]), "=r"(y[1]), "=r"(y[2]), "=r"(y[3])
               : "r"(row(1))
               : "memory");
  for (int half = 0; half < 2; ++half) {
    float d[4] = {};
#define MMA(types)                                                                                                \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                                            \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[2 * half]), "r"(y[2 * half + 1]))
    if constexpr (std::is_same_v<T, __half>) {
      MMA("f16.f16");
    } else {
      MMA("bf16.bf16");
    }
    for (int i = 0; i < 4; ++i) c[(lane / 4 + i / 2 * 8) * 16 + half * 8 + lane % 4 * 2 + i % 2] = d[i];
  }
}

template <typename T>
void check_type(const char* name, cudaDataType type, cublasHandle_t blas) {
  std::printf("in %s:\n", name);
  const OnGpu<T> a(table(256, [](int i) { return T(left(i)); })), b(table(256, [](int i) { return T(right(i)); }));
  const OnGpu<float> first(256), second(256), third(256);
  by_wmma<T><<<1, 32>>>(a, b, first);
  expect("wmma", first.read() == table(256, expected_product));
  by_mma<T><<<1, 32>>>(a, b, second);
  expect("ldmatrix and mma", second.read() == table(256, expected_product));

  const auto multiply = [&](cublasOperation_t turn, const T* x, const T* y, float alpha, float beta) {
    cublasGemmEx(blas, turn, turn, 16, 16, 16, &alpha, x, type, 16, y, type, 16, &beta, third, CUDA_R_32F, 16,
                 CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return third.read();
  };
  expect("GemmEx over NaNs", multiply(CUBLAS_OP_N, b, a, 1, 0) == table(256, expected_product));
  expect("GemmEx, transposed and added", multiply(CUBLAS_OP_T, a, b, 2, 3) == table(256, [](int i) {
                                           return 2 * expected_product(i % 16 * 16 + i / 16) + 3 * expected_product(i);
                                         }));
}

int main() {
  cublasHandle_t blas;
  cublasCreate(&blas);
  check_type<__half>("float16", CUDA_R_16F, blas);
  check_type<__nv_bfloat16>("bfloat16", CUDA_R_16BF, blas);

  const float one = 1, zero = 0;
  const OnGpu<float> a(table(256, left)), b(table(256, right)), rows(256), row(16);
  cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 16, 4, 16, &one, b, 16, 0, a, 16, 64, &zero, rows, 16, 64,
                            4);
  expect("a strided batch", rows.read() == table(256, expected_product));
  cublasSgemv(blas, CUBLAS_OP_N, 16, 16, &one, b, 16, a, 1, &zero, row, 1);
  expect("Sgemv", row.read() == table(16, expected_product));
  float dot = 0;
  cublasSdot(blas, 16, a, 1, b + 3, 16, &dot);
  expect("Sdot", dot == expected_product(3));

  const OnGpu<float> fine(std::vector{1 + 0x1p-12F}), square(1);
  const auto squared = [&](cublasMath_t math) {
    cublasSetMathMode(blas, math);
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, fine, 1, fine, 1, &zero, square, 1);
    return square.read()[0];
  };
  expect("TF32 only when allowed", squared(CUBLAS_DEFAULT_MATH) > 1 && squared(CUBLAS_TF32_TENSOR_OP_MATH) == 1);
  return failures;
}
