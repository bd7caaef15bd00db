#pragma once

#include <type_traits>

#include "backend/cuda/storage.cuh"
#include "backend/cuda/turn.cuh"

// One warp's products of 16 rows with 16 rows. In 16 bits they run on tensor cores. In float32, and on GPUs without
// the instruction, plain multiply-adds leave the same elements in the same registers.
namespace nmt::kernels::gpu {

constexpr int kTileRows = 16;

// A 16 x 16 matrix of float32 in a warp's registers, laid out as two results of mma.m16n8 side by side. A run of four
// lanes holds two rows.
struct Square {
  static constexpr int kInLane = 8;

  static __device__ int row(int i) { return lane_number() / 4 + 8 * which_row(i); }
  static __device__ int column(int i) { return i / 4 * 8 + lane_number() % 4 * 2 + i % 2; }
  static __device__ constexpr int which_row(int i) { return i / 2 % 2; }

  float at[kInLane];
};

__device__ constexpr bool has_tensor_cores([[maybe_unused]] Type type) {
#if __CUDA_ARCH__ >= 800
  return type != Type::kFloat32;
#elif __CUDA_ARCH__ >= 750
  return type == Type::kFloat16;
#else
  return false;
#endif
}

// The four 8 x 8 quarters of a 16-bit square: top left, bottom left, top right, bottom right.
struct Quarters {
  uint32_t at[4];
};

// sums[0..3] += left * (the 16 x 8 matrix whose halves are `upper` and `lower`)
template <Type kType>
__device__ void multiply_add(float* sums, const Quarters& left, uint32_t upper, uint32_t lower) {
#if __CUDA_ARCH__ >= 800
#define NMT_MMA(types)                                                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                \
      : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]), "r"(upper), "r"(lower))
  if constexpr (kType == Type::kFloat16) {
    NMT_MMA("f16.f16");
  } else {
    NMT_MMA("bf16.bf16");
  }
#undef NMT_MMA
#else
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left.at[2 * half]), "r"(left.at[2 * half + 1]), "r"(half == 0 ? upper : lower));
  }
#endif
}

// 16 rows of one head, in shared memory. What lies past the rows or the depth in use is zero. The caller synchronizes
// the warp between a write and the reads on either side of it.
template <Type kType, int kDepth>
class alignas(16) Tile {
 public:
  using Storage = Aligned<kType>;
  using Element = std::conditional_t<kType == Type::kFloat32, float, uint16_t>;

  // Some rows of a matrix, from one column on.
  struct Place {
    __device__ Place(const Matrix& matrix, int64_t row, int column, int row_count, int column_count)
        : start(static_cast<Element*>(matrix.data) + row * matrix.stride + column),
          stride(static_cast<int>(matrix.stride)),
          rows(row_count),
          depth(column_count) {}

    Element* start;
    int stride;
    int rows;
    int depth;
  };

  __device__ void load(const Place& from) {
    for_each_piece([&](int row, int column) {
      uint4 bits{};
      if (row < from.rows && column < from.depth)
        bits = *reinterpret_cast<const uint4*>(from.start + row * from.stride + column);
      *reinterpret_cast<uint4*>(&at_[row][column]) = bits;
    });
  }

  __device__ void store(const Place& to) const {
    for_each_piece([&](int row, int column) {
      if (row < to.rows && column < to.depth)
        *reinterpret_cast<uint4*>(to.start + row * to.stride + column) =
            *reinterpret_cast<const uint4*>(&at_[row][column]);
    });
  }

  __device__ Matrix matrix() { return {at_, kStride, kType}; }

  __device__ float2 pair(int row, int column) const {
    if constexpr (kType == Type::kFloat32) {
      return *reinterpret_cast<const float2*>(&at_[row][column]);
    } else {
      return unpack(*reinterpret_cast<const uint32_t*>(&at_[row][column]), kType);
    }
  }

  __device__ void set(int first_column, const Square& values) {
#pragma unroll
    for (int i = 0; i < Square::kInLane; i += 2)
      set_pair(Square::row(i), first_column + Square::column(i), {values.at[i], values.at[i + 1]});
  }

  // Turns the first `rows`, which are the tokens from `first_token` on. A sign of -1 turns them back. Two lanes take a
  // row, and four of its columns at a time: two neighbours and their partners.
  __device__ void rotate(const TileRotation& rotation, int first_token, int rows, int depth, float sign) {
    const int row = lane_number() / 2;
    if (row >= rows) return;
    const float* const turns = rotation.table + int64_t{rotation.table_rows[first_token + row]} * depth;
#pragma unroll 4
    for (int near = lane_number() % 2 * 2; near < depth / 2; near += 4) {
      const int far = near + depth / 2;
      float2 a = pair(row, near);
      float2 b = pair(row, far);
      const float2 turn_a = *reinterpret_cast<const float2*>(turns + near);
      const float2 turn_b = *reinterpret_cast<const float2*>(turns + far);
      if (rotation.interleaved) {
        turn(a.x, a.y, turn_a.x, sign * turn_a.y);
        turn(b.x, b.y, turn_b.x, sign * turn_b.y);
      } else {
        turn(a.x, b.x, turn_a.x, sign * turn_b.x);
        turn(a.y, b.y, turn_a.y, sign * turn_b.y);
      }
      set_pair(row, near, a);
      set_pair(row, far, b);
    }
  }

  // this * other^T
  __device__ Square dot(const Tile& other, int depth) const {
    Square sums{};
    if constexpr (has_tensor_cores(kType)) {
#pragma unroll
      for (int column = 0; column < kDepth; column += kTileRows) {
        if (column >= depth) break;
        const Quarters left = quarters<false>(column);
        const Quarters right = other.template quarters<false>(column);
        multiply_add<kType>(sums.at, left, right.at[0], right.at[2]);
        multiply_add<kType>(sums.at + 4, left, right.at[1], right.at[3]);
      }
    } else {
#pragma unroll 2
      for (int column = 0; column < depth; column += 2) {
#pragma unroll
        for (int i = 0; i < Square::kInLane; ++i) {
          const float2 left = pair(Square::row(i), column);
          const float2 right = other.pair(Square::column(i), column);
          sums.at[i] = fmaf(left.y, right.y, fmaf(left.x, right.x, sums.at[i]));
        }
      }
    }
    return sums;
  }

  // sums += weights * this, for the kCount squares from `first_column` on.
  template <int kCount>
  __device__ void add_weighted(const Square& weights, int first_column, int depth, Square (&sums)[kCount]) const {
    if constexpr (has_tensor_cores(kType)) {
      Quarters left;
#pragma unroll
      for (int i = 0; i < 4; ++i) left.at[i] = pack(weights.at[2 * i], weights.at[2 * i + 1], kType);
#pragma unroll
      for (int square = 0; square < kCount; ++square) {
        if (first_column + square * kTileRows >= depth) break;
        const Quarters right = quarters<true>(first_column + square * kTileRows);
        multiply_add<kType>(sums[square].at, left, right.at[0], right.at[1]);
        multiply_add<kType>(sums[square].at + 4, left, right.at[2], right.at[3]);
      }
    } else {
#pragma unroll 1
      for (int owner = 0; owner < 4; ++owner) {  // In each run of lanes, the one whose weights are used.
#pragma unroll
        for (int i = 0; i < Square::kInLane; ++i) {
          const float weight = __shfl_sync(kAllLanes, weights.at[i], owner, 4);
          add_row(weight, i / 4 * 8 + owner * 2 + i % 2, Square::which_row(i), first_column, sums);
        }
      }
    }
  }

 private:
  static constexpr int kPiece = sizeof(uint4) / sizeof(Element);
  static constexpr int kStride = kDepth + kPiece;  // So that the same column of 8 rows lies in 8 groups of banks.

  __device__ void set_pair(int row, int column, float2 values) {
    if constexpr (kType == Type::kFloat32) {
      *reinterpret_cast<float2*>(&at_[row][column]) = values;
    } else {
      *reinterpret_cast<uint32_t*>(&at_[row][column]) = pack(values.x, values.y, kType);
    }
  }

  template <typename Body>
  static __device__ void for_each_piece(Body body) {
    constexpr int kInRow = kDepth / kPiece;
#pragma unroll 4
    for (int first = 0; first < kTileRows * kInRow; first += kWarp)
      body((first + lane_number()) / kInRow, lane_number() % kInRow * kPiece);
  }

  template <bool kTransposesEach>
  __device__ Quarters quarters(int first_column) const {
    const auto address = static_cast<uint32_t>(
        __cvta_generic_to_shared(&at_[lane_number() % 16][first_column + lane_number() / 16 * 8]));
    Quarters result;
#define NMT_LDMATRIX(option)                                                                    \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0,%1,%2,%3}, [%4];"        \
               : "=r"(result.at[0]), "=r"(result.at[1]), "=r"(result.at[2]), "=r"(result.at[3]) \
               : "r"(address)                                                                   \
               : "memory")
    if constexpr (kTransposesEach) {
      NMT_LDMATRIX(".trans");
    } else {
      NMT_LDMATRIX("");
    }
#undef NMT_LDMATRIX
    return result;
  }

  template <int kCount>
  __device__ void add_row(float weight, int row, int which_row, int first_column, Square (&sums)[kCount]) const {
#pragma unroll
    for (int half = 0; half < 2 * kCount; ++half) {
      const float2 values = pair(row, first_column + half * 8 + Square::column(0));
      float* const to = sums[half / 2].at + half % 2 * 4 + which_row * 2;
      to[0] = fmaf(weight, values.x, to[0]);
      to[1] = fmaf(weight, values.y, to[1]);
    }
  }

  Element at_[kTileRows][kStride];
};

}  // namespace nmt::kernels::gpu
