#include <cstddef>

#include "backend/cuda/distances.cuh"
#include "backend/cuda/dropout.cuh"
#include "backend/cuda/sentence_tiles.cuh"

// Attention on packed sentences. A block is one warp, which owns 16 tokens of one head of one sentence and goes through
// the other side 16 at a time, so that little of a short sentence's tiles is padding.
//
// Backward computes the weights again from the log sums. Half its warps own queries and the other half keys, so each
// gradient is written once, with no atomics and no workspace.
namespace nmt::kernels::gpu {
namespace {

// Without `kTakesTables`, the code for relative positions and buckets is left out, and with it many registers.
template <Type kType, int kDepth, bool kTakesTables>
class HeadPart {
 public:
  using HeadTile = Tile<kType, kDepth>;
  // Backward waits for memory, so it asks for as many warps on a multiprocessor as fit without spilling. Before
  // compute capability 8, and with larger tiles, shared memory allows only a few anyway.
  static constexpr bool kIsSmall = has_tensor_cores(Type::kBfloat16) && kType != Type::kFloat32 && kDepth <= 64;
  static constexpr int kResidentWarps = !kIsSmall ? 1 : kTakesTables ? 12 : 16;

  // A launch reserves only as much of it as it uses.
  struct Shared {
    uint32_t row_keys[kTileRows];  // These three are by query.
    float log_sums[kTileRows];
    float mean_gradients[kTileRows];  // Of the weights: the context times its gradient.
    HeadTile queries;
    HeadTile keys;
    HeadTile values;
    HeadTile context_gradient;
    typename Distances<HeadTile>::Shared distances;
  };
  static_assert(sizeof(Shared) <= 48 << 10);

  static size_t shared_bytes(const Scoring& scoring, bool is_backward) {
    if (scoring.relative_keys != nullptr) return sizeof(Shared);
    if (!is_backward) return offsetof(Shared, context_gradient);
    return scoring.bucket_bias != nullptr ? offsetof(Shared, distances.table_rows) : offsetof(Shared, distances);
  }

  __device__ HeadPart(const PackedAttention& job, Shared& shared, unsigned task, bool owns_keys)
      : HeadPart(job, shared, static_cast<int>(task % job.heads),
                 sentence_of(static_cast<int>(task / job.heads), owns_keys ? job.key_offsets : job.query_offsets,
                             job.sentences)) {
    const int first =
        (static_cast<int>(task / job.heads) - first_slot(owns_keys ? job.key_offsets : job.query_offsets, sentence_)) *
        kTileRows;
    queries_.first = owns_keys ? (job.causal ? first : 0) : first;
    keys_.first = owns_keys ? first : 0;
  }

  __device__ bool is_empty() const { return queries_.first >= queries_.count || keys_.first >= keys_.count; }

  __device__ void forward() {
    load_queries();
    __syncwarp();
    rotate(shared_.queries, queries_, 1);
    Square context[kSquares] = {};
    float maxima[2] = {kLowest, kLowest};
    float totals[2] = {};
    for (; sees_keys(); keys_.first += kTileRows) {
      load_keys();
      Square weights = scores<false>();
      raise_maxima(weights, maxima, totals, context);
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i) {
        weights.at[i] = __expf(weights.at[i] - maxima[Square::which_row(i)]);
        totals[Square::which_row(i)] += weights.at[i];
        weights.at[i] *= mask(Square::row(i), Square::column(i));
      }
      shared_.values.add_weighted(weights, 0, job_.depth, context);
      if (is_relative()) {
        distances().hold(weights);
        distances().add_weighted(job_.scoring.relative_values, context);
      }
    }
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const float total = across_lanes(4, totals[which]);
      scale_row(which, __fdividef(1, total), context);
      if (const int query = Square::row(2 * which); lane_number() % 4 == 0 && queries_.first + query < queries_.count)
        *log_sum_of(query) = maxima[which] + __logf(total);
    }
    write(context, 1, job_.context, queries_, nullptr, /*turns_back=*/false);
  }

  __device__ void backward_to_queries() {
    const AttentionGradients& gradients = job_.gradients;
    load_queries_and_gradient();
    if (kTakesTables && kType != Type::kFloat32 && gradients.bucket_bias != nullptr) refine_mean_gradients();
    Square sums[kSquares] = {};
    for (; sees_keys(); keys_.first += kTileRows) {
      load_keys();
      const auto [weights, score_gradients] = weights_and_score_gradients<false>();
      shared_.keys.add_weighted(score_gradients, 0, job_.depth, sums);
      if (!kTakesTables || job_.scoring.farthest == 0) continue;
      distances().hold(score_gradients);
      if (gradients.bucket_bias != nullptr) distances().add_bias_gradient(gradients.bucket_bias);
      if (is_relative()) distances().add_weighted(job_.scoring.relative_keys, sums);
      if (gradients.relative_keys == nullptr) continue;
      distances().add_table_gradient(shared_.queries, job_.scoring.scale, gradients.relative_keys);
      distances().hold(weights);
      distances().add_table_gradient(shared_.context_gradient, 1, gradients.relative_values);
    }
    write(sums, job_.scoring.scale, gradients.queries, queries_, job_.query_bias_gradient, /*turns_back=*/true);
  }

  __device__ void backward_to_keys() {
    load_keys();
    Square key_sums[kSquares] = {};
    Square value_sums[kSquares] = {};
    for (; queries_.first < queries_.count; queries_.first += kTileRows) {
      load_queries_and_gradient();
      const auto [weights, score_gradients] = weights_and_score_gradients<true>();
      shared_.queries.add_weighted(score_gradients, 0, job_.depth, key_sums);
      shared_.context_gradient.add_weighted(weights, 0, job_.depth, value_sums);
    }
    write(key_sums, job_.scoring.scale, job_.gradients.keys, keys_, job_.key_bias_gradient, /*turns_back=*/true);
    write(value_sums, 1, job_.gradients.values, keys_, job_.value_bias_gradient, /*turns_back=*/false);
  }

 private:
  static constexpr int kSquares = kDepth / kTileRows;
  using Rows = Square[kSquares];  // [16, kDepth]

  __device__ HeadPart(const PackedAttention& job, Shared& shared, int head, int sentence)
      : job_(job),
        shared_(shared),
        head_(head),
        sentence_(sentence),
        queries_(job.query_offsets, sentence),
        keys_(job.key_offsets, sentence) {}

  __device__ bool is_relative() const { return kTakesTables && job_.scoring.relative_keys != nullptr; }
  __device__ bool sees_keys() const {
    return keys_.first < keys_.count && (!job_.causal || keys_.first <= queries_.first);
  }
  __device__ Distances<HeadTile> distances() const {
    return {job_, shared_.distances, head_, keys_.first - queries_.first};
  }

  __device__ float* log_sum_of(int query) const {
    return job_.log_sums + int64_t{queries_.start + queries_.first + query} * job_.heads + head_;
  }

  __device__ typename HeadTile::Place place(const Matrix& matrix, const Tokens& tokens) const {
    return {matrix, tokens.start + tokens.first, head_ * job_.depth, tokens.count - tokens.first, job_.depth};
  }

  // Between two barriers of the warp, the second of which it brings.
  __device__ void rotate(HeadTile& tile, const Tokens& tokens, float sign) const {
    if (job_.rotation.table == nullptr) return;
    tile.rotate(job_.rotation, tokens.start + tokens.first, tokens.count - tokens.first, job_.depth, sign);
    __syncwarp();
  }

  __device__ void load_keys() const {
    __syncwarp();
    shared_.keys.load(place(job_.keys, keys_));
    shared_.values.load(place(job_.values, keys_));
    __syncwarp();
    rotate(shared_.keys, keys_, 1);
  }

  __device__ void load_queries() const {
    shared_.queries.load(place(job_.queries, queries_));
    if (lane_number() < kTileRows)
      shared_.row_keys[lane_number()] = row_key(job_.dropout, queries_.start + queries_.first + lane_number());
  }

  // Two lanes take a query.
  __device__ void load_queries_and_gradient() const {
    using Storage = typename HeadTile::Storage;
    const int query = lane_number() / 2;
    const bool exists = queries_.first + query < queries_.count;
    __syncwarp();
    load_queries();
    shared_.context_gradient.load(place(job_.gradients.context, queries_));
    const float log_sum = exists ? *log_sum_of(query) : 0;
    __syncwarp();
    rotate(shared_.queries, queries_, 1);
    float sum = 0;
#pragma unroll 4
    for (int first = 0; first < kDepth; first += 2 * kOctet) {
      const Columns columns{first + lane_number() % 2 * kOctet, exists ? job_.depth : 0};
      const Octet context =
          Storage::load(job_.context, queries_.start + queries_.first + query, columns.shifted(head_ * job_.depth));
      const Octet gradient = Storage::load(shared_.context_gradient.matrix(), query, columns);
      for (int i = 0; i < kOctet; ++i) sum += context.at[i] * gradient.at[i];
    }
    sum = across_lanes(2, sum);
    if (lane_number() % 2 == 0) {
      shared_.mean_gradients[query] = sum;
      shared_.log_sums[query] = log_sum;
    }
    __syncwarp();
  }

  __device__ float mask(int query, int key) const {
    if (job_.dropout.threshold == 0) return 1;
    return mask_value(job_.dropout, shared_.row_keys[query], (head_ << kHeadShift) + keys_.first + key);
  }

  // by_query[query] . (by_key[key] + table[distance]). The table is optional.
  template <bool kRowsAreKeys>
  __device__ Square dots(const HeadTile& by_query, const HeadTile& by_key, const float* table) const {
    Square result = kRowsAreKeys ? by_key.dot(by_query, job_.depth) : by_query.dot(by_key, job_.depth);
    if (kTakesTables && table != nullptr) distances().template add_dots<kRowsAreKeys>(by_query, table, result);
    return result;
  }

  // Minus infinity where the query doesn't see the key, or one of them doesn't exist.
  template <bool kRowsAreKeys>
  __device__ Square scores() const {
    Square result = dots<kRowsAreKeys>(shared_.queries, shared_.keys, job_.scoring.relative_keys);
#pragma unroll
    for (int i = 0; i < Square::kInLane; ++i) {
      const int query = kRowsAreKeys ? Square::column(i) : Square::row(i);
      const int key = kRowsAreKeys ? Square::row(i) : Square::column(i);
      result.at[i] *= job_.scoring.scale;
      if (kTakesTables && job_.scoring.bucket_bias != nullptr) result.at[i] += distances().bias(query, key);
      const int position = queries_.first + query;
      if (position >= queries_.count || keys_.first + key >= (job_.causal ? position + 1 : keys_.count))
        result.at[i] = -INFINITY;
    }
    return result;
  }

  struct Recomputed {
    Square weights;  // After dropout.
    Square score_gradients;
  };

  template <bool kRowsAreKeys>
  __device__ Recomputed weights_and_score_gradients() const {
    Recomputed result{scores<kRowsAreKeys>(),
                      dots<kRowsAreKeys>(shared_.context_gradient, shared_.values, job_.scoring.relative_values)};
#pragma unroll
    for (int i = 0; i < Square::kInLane; ++i) {
      const int query = kRowsAreKeys ? Square::column(i) : Square::row(i);
      const float probability = __expf(result.weights.at[i] - shared_.log_sums[query]);
      const float weight = result.weights.at[i] =
          probability * mask(query, kRowsAreKeys ? Square::row(i) : Square::column(i));
      result.score_gradients.at[i] =
          weight * result.score_gradients.at[i] - probability * shared_.mean_gradients[query];
    }
    return result;
  }

  // A query's score gradients sum to zero, but for the rounding of the stored context. A bucket that holds most of its
  // keys would collect little else than that error.
  __device__ void refine_mean_gradients() {
    float excess[2] = {};
    for (; sees_keys(); keys_.first += kTileRows) {
      load_keys();
      const Square gradients = weights_and_score_gradients<false>().score_gradients;
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i) excess[Square::which_row(i)] += gradients.at[i];
    }
    keys_.first = 0;
    __syncwarp();
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const float sum = across_lanes(4, excess[which]);
      if (lane_number() % 4 == 0) shared_.mean_gradients[Square::row(2 * which)] += sum;
    }
  }

  static __device__ void scale_row(int which, float factor, Rows& rows) {
#pragma unroll
    for (Square& square : rows) {
#pragma unroll
      for (int i = 0; i < Square::kInLane; ++i) {
        if (Square::which_row(i) == which) square.at[i] *= factor;
      }
    }
  }

  // Softmax in one pass: what has been summed fades as a row's maximum rises.
  static __device__ void raise_maxima(const Square& scores, float (&maxima)[2], float (&totals)[2], Rows& context) {
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const float* const own = scores.at + 2 * which;
      const float highest = across_lanes(4, fmaxf(fmaxf(own[0], own[1]), fmaxf(own[4], own[5])), Larger());
      const float fading = __expf(fminf(maxima[which] - highest, 0));
      maxima[which] = fmaxf(maxima[which], highest);
      totals[which] *= fading;
      scale_row(which, fading, context);
    }
  }

  // Through a tile, so that each lane stores 16 bytes at a time. The sum of the rows is added to `column_sums`, if
  // given.
  __device__ void write(const Rows& rows, float factor, const Matrix& to, const Tokens& tokens, float* column_sums,
                        bool turns_back) const {
    HeadTile& tile = shared_.values;
    __syncwarp();
#pragma unroll
    for (int square = 0; square < kSquares; ++square) {
      Square scaled = rows[square];
      for (float& value : scaled.at) value *= factor;
      tile.set(square * kTileRows, scaled);
    }
    __syncwarp();
    if (turns_back) rotate(tile, tokens, -1);
    tile.store(place(to, tokens));
    for (int column = 2 * lane_number(); column < job_.depth && column_sums != nullptr; column += 2 * kWarp) {
      float2 sums{};
      for (int row = 0; row < kTileRows; ++row)
        sums = {sums.x + tile.pair(row, column).x, sums.y + tile.pair(row, column).y};
      atomicAdd(column_sums + head_ * job_.depth + column, sums.x);
      atomicAdd(column_sums + head_ * job_.depth + column + 1, sums.y);
    }
  }

  const PackedAttention& job_;
  Shared& shared_;
  int head_;
  int sentence_;
  Tokens queries_;
  Tokens keys_;
};

template <typename Part>
__device__ typename Part::Shared& shared_for() {
  extern __shared__ uint4 reserved[];
  return *reinterpret_cast<typename Part::Shared*>(reserved);
}

template <typename Part>
__global__ void __launch_bounds__(kWarp) attend(PackedAttention job) {
  Part part(job, shared_for<Part>(), blockIdx.x, /*owns_keys=*/false);
  if (!part.is_empty()) part.forward();
}

// The two kinds of warp alternate, so that they find each other's reads in the cache.
template <typename Part>
__global__ void __launch_bounds__(kWarp, Part::kResidentWarps) attend_backward(PackedAttention job) {
  const bool owns_keys = blockIdx.x % 2 == 1;
  Part part(job, shared_for<Part>(), blockIdx.x / 2, owns_keys);
  if (part.is_empty()) return;
  if (owns_keys) {
    part.backward_to_keys();
  } else {
    part.backward_to_queries();
  }
}

template <typename Part>
void launch_parts(const PackedAttention& job, bool is_backward, Stream stream) {
  const auto blocks = static_cast<unsigned>(count_slots(job) * job.heads * (is_backward ? 2 : 1));
  launch(is_backward ? attend_backward<Part> : attend<Part>, blocks, kWarp, stream, job,
         Part::shared_bytes(job.scoring, is_backward));
}

template <Type kType, int kDepth>
void launch_for_depth(const PackedAttention& job, bool is_backward, Stream stream) {
  if (job.scoring.farthest == 0) return launch_parts<HeadPart<kType, kDepth, false>>(job, is_backward, stream);
  launch_parts<HeadPart<kType, kDepth, true>>(job, is_backward, stream);
}

template <Type kType>
void launch_for_type(const PackedAttention& job, bool is_backward, Stream stream) {
  if (job.depth <= 32) return launch_for_depth<kType, 32>(job, is_backward, stream);
  if (job.depth <= 64) return launch_for_depth<kType, 64>(job, is_backward, stream);
  launch_for_depth<kType, 128>(job, is_backward, stream);
}

void launch_attention(const PackedAttention& job, bool is_backward, Stream stream) {
  if (job.queries.type == Type::kFloat32) return launch_for_type<Type::kFloat32>(job, is_backward, stream);
  if (job.queries.type == Type::kFloat16) return launch_for_type<Type::kFloat16>(job, is_backward, stream);
  launch_for_type<Type::kBfloat16>(job, is_backward, stream);
}

}  // namespace

void attention(const PackedAttention& job, Stream stream) { launch_attention(job, /*is_backward=*/false, stream); }
void attention_backward(const PackedAttention& job, Stream stream) {
  launch_attention(job, /*is_backward=*/true, stream);
}

}  // namespace nmt::kernels::gpu
