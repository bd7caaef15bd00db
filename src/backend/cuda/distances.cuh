#pragma once

#include "backend/cuda/tiles.cuh"

namespace nmt::kernels::gpu {

// What depends on the distance from 16 queries to 16 keys. The square has 31 diagonals, each with one distance, so the
// tables' rows for them fill two tiles, and Shaw's terms are products like any other.
template <typename HeadTile>
class Distances {
 public:
  struct Shared {
    float by_query[kTileRows][2 * kTileRows + 1];  // By key, or by diagonal.
    HeadTile table_rows;                           // Only for Shaw's positions.
  };

  // `offset` is the first key's position less the first query's.
  __device__ Distances(const PackedAttention& job, Shared& shared, int head, int offset)
      : job_(job), shared_(shared), head_(head), offset_(offset) {}

  __device__ float bias(int query, int key) const {
    return job_.scoring.bucket_bias[bias_index(diagonal_of(query, key))];
  }

  // dots[query, key] += vectors[query] . table[distance]
  template <bool kRowsAreKeys>
  __device__ void add_dots(const HeadTile& vectors, const float* table, Square& dots) const {
#pragma unroll 1
    for (int first = 0; first < 2 * kTileRows; first += kTileRows) {
      load_table_rows(table, first);
      const Square by_diagonal = vectors.dot(shared_.table_rows, job_.depth);
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i)
        shared_.by_query[Square::row(i)][first + Square::column(i)] = by_diagonal.at[i];
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Square::kInLane; ++i) {
      const int query = kRowsAreKeys ? Square::column(i) : Square::row(i);
      dots.at[i] += shared_.by_query[query][diagonal_of(query, kRowsAreKeys ? Square::row(i) : Square::column(i))];
    }
  }

  // Takes [query, key] weights for the three methods below.
  __device__ void hold(const Square& weights) const {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Square::kInLane; ++i) shared_.by_query[Square::row(i)][Square::column(i)] = weights.at[i];
    __syncwarp();
  }

  // sums[query] += weights[query, key] * table[distance]
  template <int kCount>
  __device__ void add_weighted(const float* table, Square (&sums)[kCount]) const {
#pragma unroll 1
    for (int first = 0; first < 2 * kTileRows; first += kTileRows) {
      load_table_rows(table, first);
      Square weights;
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i) weights.at[i] = held(Square::row(i), first + Square::column(i));
      shared_.table_rows.add_weighted(weights, 0, job_.depth, sums);
    }
  }

  // table_gradient[distance] += factor * weights[query, key] * vectors[query]
  __device__ void add_table_gradient(const HeadTile& vectors, float factor, float* table_gradient) const {
#pragma unroll 1
    for (int first = 0; first < 2 * kTileRows; first += kTileRows) {
      Square weights;
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i) weights.at[i] = held(Square::column(i), first + Square::row(i));
#pragma unroll 1
      for (int column = 0; column < job_.depth; column += kTileRows) {
        Square sums[1] = {};
        vectors.add_weighted(weights, column, job_.depth, sums);
#pragma unroll
        for (int i = 0; i < Square::kInLane; ++i) {
          const int at = column + Square::column(i);
          if (at < job_.depth && sums[0].at[i] != 0)
            atomicAdd(table_gradient + table_row(first + Square::row(i)) * job_.depth + at, factor * sums[0].at[i]);
        }
      }
    }
  }

  // Each lane sums one diagonal of the weights.
  __device__ void add_bias_gradient(float* table_gradient) const {
    float sum = 0;
    for (int query = 0; query < kTileRows; ++query) sum += held(query, lane_number());
    if (sum != 0) atomicAdd(table_gradient + bias_index(lane_number()), sum);
  }

 private:
  static __device__ int diagonal_of(int query, int key) { return key - query + kTileRows - 1; }

  __device__ int table_row(int diagonal) const {
    const auto farthest = static_cast<int>(job_.scoring.farthest);
    return min(max(offset_ + diagonal - (kTileRows - 1) + farthest, 0), 2 * farthest);
  }

  __device__ int bias_index(int diagonal) const {
    return job_.scoring.buckets[table_row(diagonal)] * job_.heads + head_;
  }

  __device__ float held(int query, int diagonal) const {
    const int key = diagonal + query - (kTileRows - 1);
    return key >= 0 && key < kTileRows ? shared_.by_query[query][key] : 0;
  }

  // Two lanes take a row.
  __device__ void load_table_rows(const float* table, int first_diagonal) const {
    using Storage = typename HeadTile::Storage;
    const int row = lane_number() / 2;
    const float* const from = table + table_row(first_diagonal + row) * job_.depth;
    const int padded_depth = ceil_div(job_.depth, kTileRows) * kTileRows;
    __syncwarp();
    for (int column = lane_number() % 2 * kOctet; column < padded_depth; column += 2 * kOctet)
      Storage::store(shared_.table_rows.matrix(), row, {column, padded_depth},
                     Storage::load(from, {column, job_.depth}));
    __syncwarp();
  }

  const PackedAttention& job_;
  Shared& shared_;
  int head_;
  int offset_;
};

}  // namespace nmt::kernels::gpu
