#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <initializer_list>

#include "backend/cuda/threads.cuh"

// Between memory of any type and a thread's eight float32 values, which are 16 bytes in 16 bits.
namespace nmt::kernels::gpu {

constexpr int kOctet = 8;

struct Octet {
  float at[kOctet];

  __device__ void operator+=(const Octet& other) {
    for (int i = 0; i < kOctet; ++i) at[i] += other.at[i];
  }
  __device__ void operator*=(const Octet& other) {
    for (int i = 0; i < kOctet; ++i) at[i] *= other.at[i];
  }
};

// The eight columns from `first` on, as far as they lie before `end`.
struct Columns {
  int first;
  int end;

  __device__ bool has(int i) const { return first + i < end; }
  __device__ Columns shifted(int by) const { return {first + by, end + by}; }
};

// Two 16-bit values, the first in the low bits.
__device__ inline float2 unpack(uint32_t bits, Type type) {
  if (type == Type::kBfloat16) return {__uint_as_float(bits << 16U), __uint_as_float(bits & 0xffff0000U)};
  return {__half2float(__ushort_as_half(static_cast<uint16_t>(bits))), __half2float(__ushort_as_half(bits >> 16U))};
}

__device__ inline uint32_t pack(float first, float second, Type type) {
  if (type == Type::kBfloat16) {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
    return pair.x | uint32_t{pair.y} << 16U;
  }
  const __half2_raw pair = __floats2half2_rn(first, second);
  return pair.x | uint32_t{pair.y} << 16U;
}

// A kernel is written once over one of these two. What is null, or past the columns' end, reads as zero.
//
// This one takes 16 bytes at a time, from rows of whole, aligned octets. Every Matrix has the type kType.
template <Type kType>
struct Aligned {
  static __device__ Octet load(const float* row, Columns columns) {
    if (row == nullptr || !columns.has(0)) return {};
    const auto* from = reinterpret_cast<const float4*>(row + columns.first);
    const float4 low = from[0];
    const float4 high = from[1];
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
  }

  static __device__ void store(float* row, Columns columns, const Octet& values) {
    if (row == nullptr || !columns.has(0)) return;
    auto* to = reinterpret_cast<float4*>(row + columns.first);
    to[0] = {values.at[0], values.at[1], values.at[2], values.at[3]};
    to[1] = {values.at[4], values.at[5], values.at[6], values.at[7]};
  }

  static __device__ Octet load(const Matrix& matrix, int64_t row, Columns columns) {
    if constexpr (kType == Type::kFloat32) {
      return matrix.data == nullptr ? Octet{}
                                    : load(static_cast<const float*>(matrix.data) + row * matrix.stride, columns);
    } else {
      uint4 bits{};  // Only the load is conditional, so that a thread's next load needn't wait for this one.
      if (matrix.data != nullptr && columns.has(0)) bits = *bits_of(matrix, row, columns);
      const float2 pairs[] = {unpack(bits.x, kType), unpack(bits.y, kType), unpack(bits.z, kType),
                              unpack(bits.w, kType)};
      return {{pairs[0].x, pairs[0].y, pairs[1].x, pairs[1].y, pairs[2].x, pairs[2].y, pairs[3].x, pairs[3].y}};
    }
  }

  static __device__ void store(const Matrix& matrix, int64_t row, Columns columns, const Octet& values) {
    if (matrix.data == nullptr || !columns.has(0)) return;
    if constexpr (kType == Type::kFloat32) {
      store(static_cast<float*>(matrix.data) + row * matrix.stride, columns, values);
    } else {
      const auto pair = [&](int i) { return pack(values.at[i], values.at[i + 1], kType); };
      *bits_of(matrix, row, columns) = {pair(0), pair(2), pair(4), pair(6)};
    }
  }

  static __device__ uint4* bits_of(const Matrix& matrix, int64_t row, Columns columns) {
    return reinterpret_cast<uint4*>(static_cast<uint16_t*>(matrix.data) + row * matrix.stride + columns.first);
  }
};

// This one takes one element at a time, from anything.
struct Unaligned {
  static __device__ Octet load(const Matrix& matrix, int64_t row, Columns columns) {
    Octet values{};
    const int64_t start = row * matrix.stride + columns.first;
    for (int i = 0; i < kOctet; ++i) {
      if (matrix.data == nullptr || !columns.has(i)) continue;
      values.at[i] = matrix.type == Type::kFloat32
                         ? static_cast<const float*>(matrix.data)[start + i]
                         : unpack(static_cast<const uint16_t*>(matrix.data)[start + i], matrix.type).x;
    }
    return values;
  }

  static __device__ void store(const Matrix& matrix, int64_t row, Columns columns, const Octet& values) {
    const int64_t start = row * matrix.stride + columns.first;
    for (int i = 0; i < kOctet; ++i) {
      if (matrix.data == nullptr || !columns.has(i)) continue;
      if (matrix.type == Type::kFloat32) {
        static_cast<float*>(matrix.data)[start + i] = values.at[i];
      } else {
        static_cast<uint16_t*>(matrix.data)[start + i] = static_cast<uint16_t>(pack(values.at[i], 0, matrix.type));
      }
    }
  }

  static __device__ Octet load(const float* row, Columns columns) {
    return load({const_cast<float*>(row)}, 0, columns);
  }
  static __device__ void store(float* row, Columns columns, const Octet& values) { store({row}, 0, columns, values); }
};

template <typename Float>
__device__ Float* row_at(Float* rows, int64_t row, int64_t width) {
  return rows != nullptr ? rows + row * width : nullptr;
}

// Learns from a kernel's arguments which of the two it can use.
class StorageChoice {
 public:
  void add(int64_t width, std::initializer_list<Matrix> matrices, std::initializer_list<const float*> floats) {
    is_aligned_ = is_aligned_ && width % kOctet == 0;
    for (const float* each : floats) is_aligned_ = is_aligned_ && starts_aligned(each);
    for (const Matrix& each : matrices) {
      if (each.data == nullptr) continue;
      is_aligned_ =
          is_aligned_ && starts_aligned(each.data) && each.stride % kOctet == 0 && (!has_type_ || each.type == type_);
      has_type_ = true;
      type_ = each.type;
    }
  }

  template <typename Body>
  void call(const Body& body) const {
    if (!is_aligned_) return body(Unaligned());
    if (type_ == Type::kFloat32) return body(Aligned<Type::kFloat32>());
    return type_ == Type::kFloat16 ? body(Aligned<Type::kFloat16>()) : body(Aligned<Type::kBfloat16>());
  }

 private:
  static bool starts_aligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % sizeof(uint4) == 0; }

  bool is_aligned_ = true;
  bool has_type_ = false;
  Type type_ = Type::kFloat32;
};

// Calls body(storage).
template <typename Body>
void with_storage(int64_t width, std::initializer_list<Matrix> matrices, std::initializer_list<const float*> floats,
                  const Body& body) {
  StorageChoice choice;
  choice.add(width, matrices, floats);
  choice.call(body);
}

// Adds each thread's sums to `total`, with one atomic for each column of the block. Threads of one x have the same
// columns, and those of the next x the next ones. Every thread must call it.
template <int kMostThreads>
__device__ void add_down_block(const Octet& sums, Columns columns, float* total) {
  __shared__ float by_thread[kMostThreads * kOctet];
  if (total == nullptr) return;
  const int thread = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  const int width = static_cast<int>(blockDim.x) * kOctet;
  __syncthreads();  // The call before may still be reading.
  for (int i = 0; i < kOctet; ++i) by_thread[thread * kOctet + i] = sums.at[i];
  __syncthreads();
  const int first = columns.first - static_cast<int>(threadIdx.x) * kOctet;
  for (int column = thread; column < min(width, columns.end - first); column += blockDim.x * blockDim.y) {
    float sum = 0;
    for (unsigned y = 0; y < blockDim.y; ++y) sum += by_thread[y * width + column];
    atomicAdd(total + first + column, sum);
  }
}

// For kernels over a matrix: a warp takes 256 columns of a row, and then of further rows.
struct RowSweep {
  template <typename Job>
  static void run(void (*kernel)(Job), int64_t rows, int64_t width, Stream stream, const Job& job) {
    const dim3 block{kWarp, kThreads / kWarp};
    const auto across = static_cast<unsigned>(ceil_div(width, kWarp * kOctet));
    launch(kernel, {across, resident_blocks(kernel, block, ceil_div(rows, block.y), across)}, block, stream, job);
  }

  static __device__ Columns columns(int64_t width) {
    return {static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) * kOctet, static_cast<int>(width)};
  }
  static __device__ int64_t first_row() { return blockIdx.y * blockDim.y + threadIdx.y; }
  static __device__ int64_t step() { return gridDim.y * blockDim.y; }
};

}  // namespace nmt::kernels::gpu
