#pragma once

#include "backend/cuda/platform.cuh"

// What the kernels share: the shape of a block, sums across it, and access to four columns at a time.
namespace nmt::kernels::gpu {

constexpr int kWarp = 32;
constexpr int kWarps = 4;
constexpr int kThreads = kWarp * kWarps;
constexpr int kQuad = 4;

__host__ __device__ inline int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

__device__ inline int64_t block_number() { return blockIdx.x; }
__device__ inline int64_t thread_number() { return threadIdx.x; }
__device__ inline int64_t warp_number() { return threadIdx.x / kWarp; }
__device__ inline int64_t lane_number() { return threadIdx.x % kWarp; }

struct Add {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Every thread of the warp must call it, and all get the result.
template <typename T, typename Join = Add>
__device__ T across_warp(T value, Join join = {}) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = join(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

// The same for the block. It is also a barrier.
template <typename T, typename Join = Add>
__device__ T across_block(T value, Join join = {}) {
  __shared__ T by_warp[kWarps];
  value = across_warp(value, join);
  __syncthreads();  // The call before may still be reading.
  if (lane_number() == 0) by_warp[warp_number()] = value;
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < kWarps; ++warp) value = join(value, by_warp[warp]);
  return value;
}

template <typename Element>
struct alignas(kQuad * sizeof(Element)) Four {
  Element at[kQuad];
};

using Quad = Four<float>;

// One wide access where the address allows it. Elements from `count` on are left out, and read as zero.
template <typename Element>
__device__ Four<Element> read_four(const Element* from, int64_t count) {
  if (count >= kQuad && reinterpret_cast<uintptr_t>(from) % sizeof(Four<Element>) == 0)
    return *reinterpret_cast<const Four<Element>*>(from);
  Four<Element> values{};
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) values.at[i] = from[i];
  }
  return values;
}

template <typename Element>
__device__ void write_four(Element* to, int64_t count, const Four<Element>& values) {
  if (count >= kQuad && reinterpret_cast<uintptr_t>(to) % sizeof(Four<Element>) == 0) {
    *reinterpret_cast<Four<Element>*>(to) = values;
    return;
  }
  for (int i = 0; i < kQuad; ++i) {
    if (i < count) to[i] = values.at[i];
  }
}

// The four columns from `first` on, of rows that have `width`. What is absent reads as zero.
struct Columns {
  int64_t first;
  int64_t width;

  __device__ bool has(int i) const { return first + i < width; }

  __device__ Quad load(const float* row) const {
    return row == nullptr ? Quad{} : read_four(row + first, width - first);
  }

  __device__ Quad load(const Matrix& matrix, int64_t row) const {
    if (matrix.data == nullptr) return {};
    if (matrix.type == Type::kFloat32) return load(static_cast<const float*>(matrix.data) + row * matrix.stride);
    const auto bits = read_four(static_cast<const uint16_t*>(matrix.data) + row * matrix.stride + first, width - first);
    Quad values{};
    for (int i = 0; i < kQuad; ++i) values.at[i] = widen(bits.at[i], matrix.type);
    return values;
  }

  __device__ void store(const Matrix& matrix, int64_t row, const Quad& values) const {
    const int64_t start = row * matrix.stride + first;
    if (matrix.type == Type::kFloat32)
      return write_four(static_cast<float*>(matrix.data) + start, width - first, values);
    Four<uint16_t> bits{};
    for (int i = 0; i < kQuad; ++i) bits.at[i] = narrow(values.at[i], matrix.type);
    write_four(static_cast<uint16_t*>(matrix.data) + start, width - first, bits);
  }

  __device__ void add_atomically(float* row, const Quad& values) const {
    for (int i = 0; i < kQuad; ++i) {
      if (row != nullptr && has(i)) atomicAdd(row + first + i, values.at[i]);
    }
  }
};

}  // namespace nmt::kernels::gpu
