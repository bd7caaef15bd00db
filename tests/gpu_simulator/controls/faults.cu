// Wrong kernels are caught.
#include <cassert>
#include <cmath>
#include <cstdlib>

#include "controls/support.cuh"

__global__ void write_at(char* bytes, int offset) { *reinterpret_cast<int*>(bytes + offset) = 1; }

__global__ void read_shared(float* result, int place) {
  __shared__ volatile float values[8];
  values[0] = 1;
  *result = values[place];
}

__global__ void insist(int value) { assert(value == 0); }

__global__ void wait_apart(int* result) {
  if (threadIdx.x < 16) {
    __syncthreads();
  } else {
    *result = __shfl_sync(~0U, 1, 0);
  }
}

// Each thread reads what one of another warp wrote, and then overwrites what a third reads.
__global__ void rotate(int* results, bool waits_to_read, bool waits_to_write) {
  __shared__ volatile int values[64];
  values[threadIdx.x] = threadIdx.x;
  if (waits_to_read) __syncthreads();
  results[threadIdx.x] = values[(threadIdx.x + 32) % 64];
  if (waits_to_write) __syncthreads();
  values[threadIdx.x] = 0;
}

__global__ void write_block_number(int* result) { *result = blockIdx.x; }

__global__ void use_an_unknown_instruction() { asm volatile("pmevent 1;"); }

int main() {
  const OnGpu<char> bytes(100);
  const OnGpu<float> number(1);
  char on_host[4];
  expect("fresh global memory is NaN", std::isnan(number.read()[0]));
  read_shared<<<1, 1>>>(number, 0);
  const float written = number.read()[0];
  read_shared<<<1, 1>>>(number, 7);
  expect("fresh shared memory is NaN", written == 1 && std::isnan(number.read()[0]));

  expect_error("the last word", cudaSuccess, [&] { write_at<<<1, 1>>>(bytes, 96); });
  expect_error("past the end", cudaErrorIllegalAddress, [&] { write_at<<<1, 1>>>(bytes, 100); });
  expect_error("before the start", cudaErrorIllegalAddress, [&] { write_at<<<1, 1>>>(bytes, -4); });
  expect_error("misaligned", cudaErrorMisalignedAddress, [&] { write_at<<<1, 1>>>(bytes, 2); });
  expect_error("freed", cudaErrorIllegalAddress, [&] { cudaFree(bytes), write_at<<<1, 1>>>(bytes, 0); });
  expect_error("on the host", cudaErrorIllegalAddress, [&] { write_at<<<1, 1>>>(on_host, 0); });
  expect_error("past the end of shared memory", cudaErrorIllegalAddress, [&] { read_shared<<<1, 1>>>(number, 8); });
  expect_error("an assertion", cudaErrorAssert, [] { insist<<<1, 1>>>(1); });
  expect_error("a deadlock", cudaErrorLaunchFailure, [] { wait_apart<<<1, 32>>>(OnGpu<int>(1)); });

  const OnGpu<int> results(64);
  expect_error("both barriers", cudaSuccess, [&] { rotate<<<2, 64>>>(results, true, true); });
  expect_error("no barrier before a read", cudaErrorLaunchFailure, [&] { rotate<<<1, 64>>>(results, false, true); });
  expect_error("no barrier before a write", cudaErrorLaunchFailure, [&] { rotate<<<1, 64>>>(results, true, false); });
  write_block_number<<<5, 1>>>(results);
  expect("the order of the blocks", results.read()[0] == (std::getenv("GPU_SIM_REVERSE_BLOCKS") != nullptr ? 0 : 4));

  const int status = in_child([] { return use_an_unknown_instruction<<<1, 1>>>(), 0; });
  expect("an unknown instruction aborts", WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
  return failures;
}
