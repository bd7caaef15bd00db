#include <type_traits>

#include "backend/cuda/adam.cuh"
#include "backend/cuda/clipping.cuh"
#include "backend/cuda/dropout.cuh"

// Weights and moments in less than float32. spec/number_format.h has the formats.
namespace nmt::kernels::gpu {
namespace {

constexpr int kBlocksOfAWarp = 8;  // A warp holds one block of moments at a time.
constexpr int kMomentBlocks = kThreads / kWarp * kBlocksOfAWarp;
constexpr int kMostCompactSegments = 48;  // A kernel's arguments have 4 KiB.
static_assert(kMomentBlock == kWarp * kOctet && kInt8Block % kOctet == 0);

using Bfloat16s = Aligned<Type::kBfloat16>;

struct CompactLaunch {
  StepPart part;
  ClippedAdam job;
  CompactSegment segments[kMostCompactSegments];
  unsigned end_blocks[kMostCompactSegments];
};
static_assert(sizeof(CompactLaunch) <= 4096);

struct Words {
  uint32_t at[kOctet];
};

// Eight bytes, the first in the low bits of x.
__device__ int32_t code_at(uint2 bytes, int i, bool is_signed) {
  const uint32_t high = (i < 4 ? bytes.x : bytes.y) << (24 - 8 * (i % 4));
  return is_signed ? static_cast<int32_t>(high) >> 24 : static_cast<int32_t>(high >> 24U);
}

__device__ uint32_t turned(uint32_t noise, uint32_t turns) {
  return turns == 0 ? noise : noise << turns | noise >> (32 - turns);
}

template <bool kSigned>
constexpr int32_t kHighest = kSigned ? kHighestSignedCode : kHighestUnsignedCode;

template <bool kSigned>
__device__ Octet load_moments(const Moment& moment, int64_t block, Columns columns) {
  if (moment.scales == nullptr)
    return Bfloat16s::load(row_at(static_cast<const float*>(moment.values), block, kMomentBlock), columns);
  if (!columns.has(0)) return {};
  const uint2 bytes = static_cast<const uint2*>(moment.values)[block * kWarp + lane_number()];
  const uint32_t base = (__float_as_uint(moment.scales[block]) >> kMomentDroppedBits) - kHighest<kSigned>;
  Octet values;
  for (int i = 0; i < kOctet; ++i) {
    const int32_t code = code_at(bytes, i, kSigned);
    const float size = code == 0 ? 0 : __uint_as_float((base + abs(code)) << kMomentDroppedBits);
    values.at[i] = code < 0 ? -size : size;
  }
  return values;
}

// Every thread of the warp must call it.
template <bool kSigned>
__device__ void store_moments(const Moment& moment, int64_t block, Columns columns, const Octet& values,
                              const Words& noise, uint32_t turns) {
  if (moment.scales == nullptr)
    return Bfloat16s::store(row_at(static_cast<float*>(moment.values), block, kMomentBlock), columns, values);
  float largest = kLowestMomentScale;
  for (const float value : values.at) largest = max(largest, fabsf(value));
  largest = across_lanes(kWarp, largest, Larger());  // By now, every lane has read the old scale.
  const uint32_t top = (__float_as_uint(largest) + (1U << kMomentDroppedBits) - 1) >> kMomentDroppedBits;
  if (lane_number() == 0) moment.scales[block] = __uint_as_float(top << kMomentDroppedBits);
  uint2 bytes{};
  for (int i = 0; i < kOctet; ++i) {
    const uint32_t rounded =
        __float_as_uint(fabsf(values.at[i])) + (turned(noise.at[i], turns) >> (32 - kMomentDroppedBits));
    const int32_t code = max(!kSigned && values.at[i] > 0 ? 1 : 0,
                             static_cast<int32_t>((rounded >> kMomentDroppedBits) - top) + kHighest<kSigned>);
    (i < 4 ? bytes.x : bytes.y) |= (static_cast<uint32_t>(values.at[i] < 0 ? -code : code) & 0xffU) << (8 * (i % 4));
  }
  if (columns.has(0)) static_cast<uint2*>(moment.values)[block * kWarp + lane_number()] = bytes;
}

__device__ Octet load_block(const CompactSegment& segment, int64_t block, Columns columns) {
  if (segment.is_bfloat16) return Bfloat16s::load({segment.weights, kMomentBlock, Type::kBfloat16}, block, columns);
  return Bfloat16s::load(static_cast<float*>(segment.weights) + block * kMomentBlock, columns);
}

__device__ void store_block(const CompactSegment& segment, int64_t block, Columns columns, Octet weights,
                            const Words& noise) {
  if (!segment.is_bfloat16)
    return Bfloat16s::store(static_cast<float*>(segment.weights) + block * kMomentBlock, columns, weights);
  constexpr uint32_t kTurns = kNoiseTurns.weights;
  for (int i = 0; i < kOctet; ++i)
    weights.at[i] =
        __uint_as_float((__float_as_uint(weights.at[i]) + (turned(noise.at[i], kTurns) >> 16U)) & 0xffff0000U);
  Bfloat16s::store({segment.weights, kMomentBlock, Type::kBfloat16}, block, columns, weights);
}

__device__ void step_block(StepPart part, const AdamStep& step, Verdict verdict, const CompactSegment& segment,
                           int64_t block) {
  constexpr NoiseTurns kTurns = kNoiseTurns;
  const Columns columns{lane_number() * kOctet,
                        static_cast<int>(min(kMomentBlock, segment.count - block * kMomentBlock))};
  float* gradients = segment.gradients + block * kMomentBlock;
  if (verdict.skips) return Bfloat16s::store(gradients, columns, {});
  Octet update = Bfloat16s::load(gradients, columns);
  Octet first = part != StepPart::kApply ? load_moments<true>(segment.first, block, columns) : Octet{};
  if (step.lets_rest && across_lanes(kWarp, all_rest(update, first) ? 0 : 1) == 0) return;
  Words noise;
  const uint32_t key = row_key({segment.key_low, segment.key_high}, block);
  for (int i = 0; i < kOctet; ++i) noise.at[i] = hash(key + columns.first + i);
  if (part == StepPart::kMomentum) {
    for (int i = 0; i < kOctet; ++i) {
      const float gradient = update.at[i] * verdict.gradient_scale;
      first.at[i] = step.beta_1 * first.at[i] + gradient;
      update.at[i] = step.beta_1 * first.at[i] + gradient;
    }
    store_moments<true>(segment.first, block, columns, first, noise, kTurns.first);
    return Bfloat16s::store(gradients, columns, update);
  }
  Octet weights = load_block(segment, block, columns);
  if (part == StepPart::kAdam) {
    Octet second = load_moments<false>(segment.second, block, columns);
    step_values(step, verdict.gradient_scale, update, first, second, weights);
    store_moments<true>(segment.first, block, columns, first, noise, kTurns.first);
    store_moments<false>(segment.second, block, columns, second, noise, kTurns.second);
  } else {
    for (int i = 0; i < kOctet; ++i) weights.at[i] = weights.at[i] * step.weight_factor - step.step_size * update.at[i];
  }
  store_block(segment, block, columns, weights, noise);
  Bfloat16s::store(gradients, columns, {});
}

__global__ void __launch_bounds__(kThreads) step_compact(CompactLaunch all) {
  const Verdict verdict = decide(all.job.clipping);
  int index = 0;
  while (blockIdx.x >= all.end_blocks[index]) ++index;
  const CompactSegment segment = all.segments[index];
  const int64_t first = int64_t{blockIdx.x - (index > 0 ? all.end_blocks[index - 1] : 0)} * kMomentBlocks;
  const int64_t end = min(first + kMomentBlocks, ceil_div(segment.count, kMomentBlock));
  for (int64_t block = first + threadIdx.x / kWarp; block < end; block += kThreads / kWarp)
    step_block(all.part, all.job.step, verdict, segment, block);
}

template <bool kAligned>
__device__ Octet load_weights(const Widen& job, int64_t row, Columns columns) {
  using Source = std::conditional_t<kAligned, Bfloat16s, Unaligned>;
  if (const int64_t own = row - job.first_own_row; own >= 0 && own < job.own_row_count)
    return Source::load(job.own_rows + own * job.width, columns);
  if (job.format == NumberFormat::kFloat32)
    return Source::load(static_cast<const float*>(job.values) + row * job.width, columns);
  if (job.format == NumberFormat::kBfloat16)
    return Source::load({const_cast<void*>(job.values), job.width, Type::kBfloat16}, row, columns);
  const int8_t* codes = static_cast<const int8_t*>(job.values) + row * job.width + columns.first;
  const float scale = job.scales[row * ceil_div(job.width, kInt8Block) + columns.first / kInt8Block];
  const uint2 bytes = kAligned ? *reinterpret_cast<const uint2*>(codes) : uint2{};
  Octet values;
  for (int i = 0; i < kOctet; ++i)
    values.at[i] = scale * static_cast<float>(kAligned ? code_at(bytes, i, true) : columns.has(i) ? codes[i] : 0);
  return values;
}

template <typename Storage>
__global__ void __launch_bounds__(kThreads) widen_rows(Widen job) {
  const Columns columns = RowSweep::columns(job.width);
  if (!columns.has(0)) return;
  for (int64_t row = RowSweep::first_row(); row < job.rows; row += RowSweep::step()) {
    Octet values = load_weights<!std::is_same_v<Storage, Unaligned>>(
        job, job.ids != nullptr ? job.ids[row] : job.first_row + row, columns);
    for (float& value : values.at) value *= job.factor;
    Storage::store(job.output, row, columns, values);
  }
}

}  // namespace

// Parameters and their moments start at multiples of 16 bytes, and have multiples of 16 numbers.
void compact_step(StepPart part, const ClippedAdam& job, const CompactSegment* segments, int64_t count, Stream stream) {
  for (int64_t first = 0; first < count; first += kMostCompactSegments) {
    CompactLaunch all{part, job};
    unsigned blocks = 0;
    for (int64_t i = 0; i < std::min<int64_t>(kMostCompactSegments, count - first); ++i) {
      all.segments[i] = segments[first + i];
      all.end_blocks[i] = blocks +=
          static_cast<unsigned>(ceil_div(all.segments[i].count, kMomentBlocks * kMomentBlock));
    }
    launch(step_compact, blocks, kThreads, stream, all);
  }
}

void widen(const Widen& job, Stream stream) {
  with_storage(job.width, {job.output}, {static_cast<const float*>(job.values), job.own_rows},
               [&](auto storage) { RowSweep::run(widen_rows<decltype(storage)>, job.rows, job.width, stream, job); });
}

}  // namespace nmt::kernels::gpu
