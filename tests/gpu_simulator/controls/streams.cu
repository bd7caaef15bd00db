// Work on two streams is accepted when CUDA would order it, and caught when it wouldn't.
#include <cublas_v2.h>

#include <cmath>

#include "controls/support.cuh"

__global__ void fill(float* values) { values[threadIdx.x] = 1; }
__global__ void copy(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }

int main() {
  const OnGpu<float> a(64), b(64), c(64);
  cudaStream_t side, blocking;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&blocking, cudaStreamDefault);
  cudaEvent_t event;
  cudaEventCreate(&event);
  const auto write_on = [&](cudaStream_t stream) { fill<<<1, 64, 0, stream>>>(a); };
  const auto read_on = [&](cudaStream_t stream, float* to) { copy<<<1, 64, 0, stream>>>(a, to); };
  const auto record = [&] { cudaEventRecord(event, side); };
  const auto wait = [&] { cudaStreamWaitEvent(nullptr, event); };
  constexpr cudaError_t kRace = cudaErrorLaunchFailure;

  expect_error("a read after its event", cudaSuccess, [&] { write_on(side), record(), wait(), read_on(nullptr, b); });
  expect_error("a read without it", kRace, [&] { write_on(side), record(), read_on(nullptr, b); });
  expect_error("an event that is too early", kRace, [&] { record(), write_on(side), wait(), read_on(nullptr, b); });
  expect_error("a write over a read", kRace, [&] { read_on(side, b), read_on(nullptr, c), write_on(nullptr); });
  expect_error("two writes", kRace, [&] { write_on(side), write_on(nullptr); });
  expect_error("two reads", cudaSuccess, [&] { read_on(side, b), read_on(nullptr, c); });
  expect_error("the host waits", cudaSuccess, [&] { write_on(side), cudaStreamSynchronize(side), write_on(nullptr); });
  expect_error("a blocking stream", cudaSuccess, [&] { write_on(blocking), read_on(nullptr, b), write_on(blocking); });
  expect_error("a copy", kRace, [&] { write_on(side), cudaMemcpyAsync(b, a, 4, cudaMemcpyDeviceToDevice); });
  expect_error("a GEMM", kRace, [&] {
    cublasHandle_t blas;
    cublasCreate(&blas);
    const float one = 1;
    write_on(side), cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, a, 8, b, 8, &one, c, 8);
  });

  float* pinned;
  cudaHostAlloc(&pinned, 4, 0);
  write_on(side), cudaMemcpyAsync(pinned, a, 4, cudaMemcpyDeviceToHost, side), record();
  expect("a download is NaN until the host waits", std::isnan(*pinned));
  cudaEventSynchronize(event);
  expect("and then arrives", *pinned == 1);

  cudaSetDevice(1);
  cudaSetDevice(0);  // The test that runs this looks for both contexts.
  return failures;
}
