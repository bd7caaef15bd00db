#include "backend/cuda/adam.cuh"
#include "backend/cuda/clipping.cuh"

namespace nmt::kernels::gpu {
namespace {

constexpr int kBlockValues = 8 * kThreads * kOctet;
constexpr int kMostSegments = 48;  // A kernel's arguments have 4 KiB.

struct AdamLaunch {
  ClippedAdam job;
  AdamSegment segments[kMostSegments];
  unsigned end_blocks[kMostSegments];
};
static_assert(sizeof(AdamLaunch) <= 4096 && sizeof(MuonBatch) <= 4096);

// Calls body(columns) for this thread's share of a block's values, of which `left` exist.
template <typename Body>
__device__ void for_each_octet(int64_t left, Body body) {
  Columns columns{static_cast<int>(threadIdx.x) * kOctet, static_cast<int>(min(left, int64_t{kBlockValues}))};
  for (; columns.has(0); columns.first += kThreads * kOctet) body(columns);
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) step_adam(AdamLaunch all) {
  const Verdict verdict = decide(all.job.clipping);
  int index = 0;
  while (blockIdx.x >= all.end_blocks[index]) ++index;
  const AdamSegment segment = all.segments[index];
  const int64_t block = blockIdx.x - (index > 0 ? all.end_blocks[index - 1] : 0);
  const auto own = [&](float* values) { return row_at(values, block, kBlockValues); };
  for_each_octet(segment.count - block * kBlockValues, [&](Columns columns) {
    if (verdict.skips) return Storage::store(own(segment.gradients), columns, {});
    const Octet gradients = Storage::load(own(segment.gradients), columns);
    Octet first = Storage::load(own(segment.first_moments), columns);
    if (all.job.step.lets_rest && segment.gradients != nullptr && segment.average == nullptr &&
        all_rest(gradients, first))
      return;
    Octet weights = Storage::load(own(segment.weights), columns);
    Octet second = Storage::load(own(segment.second_moments), columns);
    Octet average = Storage::load(own(segment.average), columns);
    if (segment.gradients != nullptr) {
      step_values(all.job.step, verdict.gradient_scale, gradients, first, second, weights);
      Storage::store(own(segment.weights), columns, weights);
      Storage::store(own(segment.gradients), columns, {});
      Storage::store(own(segment.first_moments), columns, first);
      Storage::store(own(segment.second_moments), columns, second);
    }
    for (int i = 0; i < kOctet; ++i) average.at[i] += all.job.average_share * (weights.at[i] - average.at[i]);
    Storage::store(own(segment.average), columns, average);
    Storage::store({segment.copy.data, kBlockValues, segment.copy.type}, block, columns, weights);
  });
}

// For Muon's kernels, whose grid is [blocks of a matrix, matrices].
struct MuonBlock {
  __device__ explicit MuonBlock(const MuonBatch& job)
      : first(int64_t{blockIdx.x} * kBlockValues),
        left(job.directions.stride - first),
        weights(row_at(job.matrices[blockIdx.y].weights, blockIdx.x, kBlockValues)),
        gradients(job.matrices[blockIdx.y].gradients + first),
        momentum(row_at(job.matrices[blockIdx.y].momentum, blockIdx.x, kBlockValues)),
        squares(job.block_squares + blockIdx.y * gridDim.x),
        directions{static_cast<char*>(job.directions.data) + first * (job.directions.type == Type::kFloat32 ? 4 : 2),
                   job.directions.stride, job.directions.type} {}

  int64_t first;
  int64_t left;
  float* weights;
  float* gradients;
  float* momentum;
  float* squares;  // Of each of the matrix's blocks.
  Matrix directions;
};

// Nesterov's direction takes the gradient's place.
template <typename Storage>
__global__ void __launch_bounds__(kThreads) step_momentum(MuonBatch job) {
  const Verdict verdict = decide(job.clipping);
  const MuonBlock block(job);
  float squares = 0;
  for_each_octet(block.left, [&](Columns columns) {
    if (verdict.skips) return Storage::store(block.gradients, columns, {});
    Octet direction = Storage::load(block.gradients, columns);
    Octet momentum = Storage::load(block.momentum, columns);
    for (int i = 0; i < kOctet; ++i) {
      const float gradient = direction.at[i] * verdict.gradient_scale;
      momentum.at[i] = job.momentum * momentum.at[i] + gradient;
      if (block.momentum != nullptr) direction.at[i] = job.momentum * momentum.at[i] + gradient;
      squares += direction.at[i] * direction.at[i];
    }
    Storage::store(block.momentum, columns, momentum);
    Storage::store(block.gradients, columns, direction);
  });
  squares = across_block(squares);
  if (threadIdx.x == 0) block.squares[blockIdx.x] = squares;
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) normalize_directions(MuonBatch job) {
  const MuonBlock block(job);
  float squares = 0;
  for (unsigned other = threadIdx.x; other < gridDim.x; other += kThreads) squares += block.squares[other];
  const float factor = 1 / (sqrtf(across_block(squares)) + job.smallest_norm);
  for_each_octet(block.left, [&](Columns columns) {
    Octet direction = Storage::load(block.gradients, columns);
    for (float& value : direction.at) value *= factor;
    Storage::store(block.directions, blockIdx.y, columns, direction);
    Storage::store(block.gradients, columns, {});
  });
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) follow_directions(MuonBatch job) {
  if (decide(job.clipping).skips) return;
  const MuonBlock block(job);
  for_each_octet(block.left, [&](Columns columns) {
    const Octet direction = Storage::load(block.directions, blockIdx.y, columns);
    Octet weights = Storage::load(block.weights, columns);
    const float step_size = block.weights != nullptr ? job.step_size : -job.step_size;
    for (int i = 0; i < kOctet; ++i) weights.at[i] = weights.at[i] * job.weight_factor - step_size * direction.at[i];
    Storage::store(block.weights != nullptr ? block.weights : block.gradients, columns, weights);
  });
}

// Calls body(storage, grid).
template <typename Body>
void with_grid(const MuonBatch& job, const Body& body) {
  StorageChoice choice;
  for (int64_t i = 0; i < job.count; ++i) {
    const MuonBatch::Buffers& each = job.matrices[i];
    choice.add(job.directions.stride, {job.directions}, {each.weights, each.gradients, each.momentum});
  }
  const dim3 grid(static_cast<unsigned>(ceil_div(job.directions.stride, kBlockValues)),
                  static_cast<unsigned>(job.count));
  choice.call([&](auto storage) { body(storage, grid); });
}

struct Squares {
  const float* values;
  int64_t count;
  double* sum;
};

template <typename Storage>
__global__ void __launch_bounds__(kThreads) add_block_squares(Squares job) {
  const int64_t first = int64_t{blockIdx.x} * kBlockValues;
  double sum = 0;
  for_each_octet(job.count - first, [&](Columns columns) {
    const Octet values = Storage::load(job.values + first, columns);
    float squares = 0;
    for (const float value : values.at) squares += value * value;
    if (isfinite(squares)) {
      sum += squares;
    } else {  // Float64 is slow on a GeForce, so it takes over only where float32 overflows.
      for (const double value : values.at) sum += value * value;
    }
  });
  sum = across_block(sum);
  if (threadIdx.x == 0) atomicAdd(job.sum, sum);
}

}  // namespace

void adam(const ClippedAdam& job, const AdamSegment* segments, int64_t count, Stream stream) {
  for (int64_t first = 0; first < count; first += kMostSegments) {
    AdamLaunch all{job};
    StorageChoice choice;
    unsigned blocks = 0;
    for (int64_t i = 0; i < std::min<int64_t>(kMostSegments, count - first); ++i) {
      const AdamSegment& each = all.segments[i] = segments[first + i];
      all.end_blocks[i] = blocks += static_cast<unsigned>(ceil_div(each.count, kBlockValues));
      choice.add(each.count, {{each.copy.data, kBlockValues, each.copy.type}},
                 {each.weights, each.gradients, each.first_moments, each.second_moments, each.average});
    }
    choice.call([&](auto storage) { launch(step_adam<decltype(storage)>, blocks, kThreads, stream, all); });
  }
}

void muon_directions(const MuonBatch& job, Stream stream) {
  with_grid(job, [&](auto storage, dim3 grid) {
    launch(step_momentum<decltype(storage)>, grid, kThreads, stream, job);
    launch(normalize_directions<decltype(storage)>, grid, kThreads, stream, job);
  });
}

void muon_update(const MuonBatch& job, Stream stream) {
  with_grid(
      job, [&](auto storage, dim3 grid) { launch(follow_directions<decltype(storage)>, grid, kThreads, stream, job); });
}

void add_squares(const float* values, int64_t count, double* sum, Stream stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(count, kBlockValues));
  with_storage(count, {}, {values}, [&](auto storage) {
    launch(add_block_squares<decltype(storage)>, blocks, kThreads, stream, Squares{values, count, sum});
  });
}

}  // namespace nmt::kernels::gpu
