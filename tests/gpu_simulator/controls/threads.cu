// Threads that work together: reductions, divergence, barriers, atomics and calls.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <algorithm>
#include <numeric>

#include "controls/support.cuh"

__global__ void sum_by_shuffles(const int* values, int count, int* sum) {
  __shared__ int by_warp[32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int value = i < count ? values[i] : 0;
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0U, value, distance);
  if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 0; warp < blockDim.x / 32; ++warp) atomicAdd(sum, by_warp[warp]);
}

__global__ void scan_in_shared_memory(int* values) {
  extern __shared__ int sums[];
  const int i = threadIdx.x + blockDim.x * threadIdx.y;
  sums[i] = values[i];
  for (int distance = 1; distance < blockDim.x * blockDim.y; distance *= 2) {
    __syncthreads();
    const int before = i >= distance ? sums[i - distance] : 0;
    __syncthreads();
    sums[i] += before;
  }
  values[i] = sums[i];
}

__global__ void shuffle_in_eights(int* results) {
  const int lane = threadIdx.x;
  results[lane] = __shfl_up_sync(~0U, lane, 3, 8) + 100 * __shfl_sync(~0U, lane, 13, 8) +
                  10000 * __shfl_xor_sync(~0U, lane, 5) + 1000000 * __shfl_down_sync(~0U, lane, 2, 8);
}

__host__ __device__ __noinline__ int collatz_steps(int value) {
  int steps = 0;
  for (; value != 1; ++steps) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return steps;
}

// Every lane loops for its own time, and then needs its neighbour's answer.
__global__ void diverge_and_meet(int* results) {
  const int steps = threadIdx.x % 3 == 0 ? -1 : collatz_steps(threadIdx.x + 1);
  results[threadIdx.x] = __shfl_xor_sync(~0U, steps, 1);
}

// The odd lanes' branch lies after the shuffle, so the even lanes get there first and must wait.
__global__ void meet_after_a_jump_back(int* results) {
  int value = threadIdx.x;
  asm volatile(R"({ .reg .pred odd; .reg .b32 bit;
      and.b32 bit, %0, 1; setp.ne.u32 odd, bit, 0; @odd bra LATE;
    MEET: shfl.sync.bfly.b32 %0, %0, 1, 31, -1; bra DONE;
    LATE: add.s32 %0, %0, 100; bra MEET;
    DONE: })"
               : "+r"(value));
  results[threadIdx.x] = value;
}

__global__ void vote_after_some_exit(unsigned* results) {
  if (threadIdx.x >= 50) return;
  const int count = __syncthreads_count(threadIdx.x % 5 == 0);
  const int any = __syncthreads_or(threadIdx.x == 49), all = __syncthreads_and(threadIdx.x != 49);
  if (threadIdx.x >= 32) return;
  const unsigned ballot = __ballot_sync(~0U, threadIdx.x % 4 == 1);
  const unsigned half = threadIdx.x < 16 ? 0xffffU : 0xffff0000U;
  const int in_half = __all_sync(half, threadIdx.x < 20) + 2 * __any_sync(half, threadIdx.x == 20);
  if (threadIdx.x % 16 == 0) results[threadIdx.x / 16] = in_half;
  if (threadIdx.x == 0) results[2] = ballot, results[3] = count, results[4] = any, results[5] = all;
}

struct Totals {
  int largest = -5, smallest = 0;
  unsigned wrapped = 0, by_swaps = 0;
  float floats = 0;
  __half2 halves{};
  double doubles = 0;
};

__global__ void gather_totals(Totals* totals) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicMax(&totals->largest, i - 50);
  atomicMin(&totals->smallest, i - 50);
  atomicInc(&totals->wrapped, 6);
  atomicAdd(&totals->floats, 0.5F);
  atomicAdd(&totals->halves, __floats2half2_rn(1, 2));
  atomicAdd(&totals->doubles, i * 0.25);
  for (unsigned seen = 0, before; before = seen, (seen = atomicCAS(&totals->by_swaps, before, before + 2)) != before;)
    continue;
}

__global__ void index_local_memory(const int* places, int* results) {
  int own[40];
  for (int i = 0; i < 40; ++i) own[places[i]] = i * threadIdx.x;
  results[threadIdx.x] = own[threadIdx.x];
}

__global__ void copy_asynchronously(const int* values, int* results) {
  __shared__ alignas(16) int copies[32][4];
  __pipeline_memcpy_async(copies[threadIdx.x], values + 4 * threadIdx.x, 16, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  for (int i = 0; i < 4; ++i) results[4 * threadIdx.x + i] = copies[31 - threadIdx.x][i];
}

int main() {
  const OnGpu<int> counting(table(1000, [](int i) { return i; })), sum(std::vector{0});
  sum_by_shuffles<<<8, 128>>>(counting, 1000, sum);
  expect("a sum by shuffles", sum.read()[0] == 499500);

  const OnGpu<int> scanned(table(105, [](int i) { return i; }));
  scan_in_shared_memory<<<1, dim3(15, 7), 105 * sizeof(int)>>>(scanned);
  expect("a scan with barriers and a partial warp",
         scanned.read() == table(105, [](int i) { return i * (i + 1) / 2; }));

  const OnGpu<int> lanes(32);
  shuffle_in_eights<<<1, 32>>>(lanes);
  expect("shuffles within segments", lanes.read() == table(32, [](int i) {
                                       return (i % 8 >= 3 ? i - 3 : i) + 100 * (i / 8 * 8 + 5) + 10000 * (i ^ 5) +
                                              1000000 * (i % 8 < 6 ? i + 2 : i);
                                     }));
  diverge_and_meet<<<1, 32>>>(lanes);
  expect("divergent loops in a call",
         lanes.read() == table(32, [](int i) { return (i ^ 1) % 3 == 0 ? -1 : collatz_steps((i ^ 1) + 1); }));
  meet_after_a_jump_back<<<1, 32>>>(lanes);
  expect("lanes wait at a shuffle", lanes.read() == table(32, [](int i) { return i % 2 == 0 ? i + 101 : i - 1; }));

  const OnGpu<unsigned> votes(6);
  vote_after_some_exit<<<1, 96>>>(votes);
  expect("votes, and barriers that count", votes.read() == std::vector<unsigned>{1, 2, 0x22222222, 10, 1, 0});

  const OnGpu<Totals> totals(std::vector<Totals>(1));
  gather_totals<<<4, 50>>>(totals);
  const Totals total = totals.read()[0];
  expect("integer atomics",
         total.largest == 149 && total.smallest == -50 && total.wrapped == 200 % 7 && total.by_swaps == 400);
  expect("floating-point atomics", total.floats == 100 && total.doubles == 4975 && __low2float(total.halves) == 200 &&
                                       __high2float(total.halves) == 400);

  index_local_memory<<<1, 32>>>(OnGpu<int>(table(40, [](int i) { return 39 - i; })), lanes);
  expect("local memory", lanes.read() == table(32, [](int i) { return (39 - i) * i; }));

  const OnGpu<int> copies(128);
  copy_asynchronously<<<1, 32>>>(counting, copies);
  expect("cp.async fills with zeros",
         copies.read() == table(128, [](int i) { return i % 4 == 3 ? 0 : (31 - i / 4) * 4 + i % 4; }));
  return failures;
}
