#include "backend/cpu/isa/adam.h"
#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

// Weights and moments in less than float32. spec/number_format.h has the formats.
namespace nmt::kernels::NMT_ISA {
namespace {

using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));
using Bytes = uint8_t __attribute__((vector_size(kLanes)));

constexpr uint32_t kSignBit = 0x80000000U;

Bits bits_of(Floats value) { return __builtin_bit_cast(Bits, value); }

Bits zero_extend(Bytes bytes) {
#if defined(__AVX512F__)
  return Bits(_mm512_maskz_cvtepu8_epi32(kEveryLane, __m128i(bytes)));
#elif defined(__AVX2__)
  return Bits(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(__builtin_bit_cast(int64_t, bytes))));
#else
  return __builtin_convertvector(bytes, Bits);
#endif
}

Integers sign_extend(Bytes bytes) { return Integers(zero_extend(bytes) << 24U) >> 24; }

Bits turned(Bits noise, uint32_t turns) { return turns == 0 ? noise : noise << turns | noise >> (32 - turns); }

// One block of a moment. Its new values wait here until their largest is known.
template <bool Signed>
class MomentBlock {
 public:
  MomentBlock(const Moment& moment, int64_t block)
      : floats_(moment.scales == nullptr && moment.values != nullptr
                    ? static_cast<float*>(moment.values) + block * kMomentBlock
                    : nullptr),
        codes_(moment.scales != nullptr ? static_cast<uint8_t*>(moment.values) + block * kMomentBlock : nullptr),
        scale_(moment.scales != nullptr ? moment.scales + block : nullptr),
        base_(scale_ != nullptr ? (__builtin_bit_cast(uint32_t, *scale_) >> kMomentDroppedBits) - kHighest : 0) {}

  template <typename Lanes>
  Floats load(int64_t at, Lanes lanes) const {
    if (codes_ == nullptr) return lanes.load(floats_ + at);
    const auto bytes = lanes.template read<Bytes>(codes_ + at);
    const Integers code = Signed ? sign_extend(bytes) : Integers(zero_extend(bytes));
    const Bits value = (Bits(code < 0 ? -code : code) + base_) << kMomentDroppedBits | (Bits(code) & kSignBit);
    return code == 0 ? Floats{} : __builtin_bit_cast(Floats, value);
  }

  template <typename Lanes>
  void set(int64_t at, Lanes lanes, Floats value) {
    if (codes_ == nullptr) return lanes.store(floats_ + at, flush_tiny(value));
    waiting_[at / kLanes] = value;
    largest_ = larger(largest_, magnitude(value));
  }

  void finish(int64_t count, const Bits* noise) const {
    if (codes_ == nullptr) return;
    const uint32_t top =
        (__builtin_bit_cast(uint32_t, max_of(largest_)) + (1U << kMomentDroppedBits) - 1) >> kMomentDroppedBits;
    *scale_ = __builtin_bit_cast(float, top << kMomentDroppedBits);
    for_each_vector(count, [&](int64_t at, auto lanes) {
      const Floats value = waiting_[at / kLanes];
      const Bits rounding =
          turned(noise[at / kLanes], Signed ? kNoiseTurns.first : kNoiseTurns.second) >> (32 - kMomentDroppedBits);
      Integers code = Integers(((bits_of(magnitude(value)) + rounding) >> kMomentDroppedBits) - (top - kHighest));
      const Integers lowest = Signed ? Integers{} : (value > 0) & 1;
      code = code > lowest ? code : lowest;
      lanes.write(codes_ + at, __builtin_convertvector(value < 0 ? -code : code, Bytes));
    });
  }

 private:
  static constexpr uint32_t kHighest = Signed ? kHighestSignedCode : kHighestUnsignedCode;

  float* floats_;
  uint8_t* codes_;
  float* scale_;
  uint32_t base_;
  Floats largest_ = splat(kLowestMomentScale);
  Floats waiting_[kMomentBlock / kLanes];
};

template <StepPart Part>
void step_block(const AdamStep& step, const CompactSegment& segment, int64_t block) {
  const int64_t start = block * kMomentBlock;
  const int64_t count = smaller(kMomentBlock, segment.count - start);
  const Matrix weights{segment.weights, 0, segment.is_bfloat16 ? Type::kBfloat16 : Type::kFloat32};
  const uint32_t key = hash(hash(segment.key_low + static_cast<uint32_t>(block)) ^ segment.key_high);
  const Bits counters = lane_numbers() + key;
  MomentBlock<true> firsts(segment.first, block);
  MomentBlock<false> seconds(segment.second, block);
  const auto load_first = [&](int64_t at, auto lanes) { return firsts.load(at, lanes); };
  if (Part == StepPart::kAdam && all_rest(step, segment.gradients + start, count, load_first)) return;
  Bits noise[kMomentBlock / kLanes];
  for_each_vector(count, [&](int64_t at, auto lanes) {
    noise[at / kLanes] = hash(counters + static_cast<uint32_t>(at));
    float* gradients = segment.gradients + start + at;
    const Floats update = lanes.load(gradients);
    if constexpr (Part == StepPart::kMomentum) {
      const Floats gradient = update * step.gradient_scale;
      const Floats first = step.beta_1 * firsts.load(at, lanes) + gradient;
      firsts.set(at, lanes, first);
      return lanes.store(gradients, step.beta_1 * first + gradient);
    }
    Floats stepped = lanes.load(weights, 0, start + at);
    if constexpr (Part == StepPart::kAdam) {
      Floats first = firsts.load(at, lanes);
      Floats second = seconds.load(at, lanes);
      stepped = step_adam(step, stepped, update * step.gradient_scale, first, second);
      firsts.set(at, lanes, first);
      seconds.set(at, lanes, second);
    } else {
      stepped = stepped * step.weight_factor - step.step_size * update;
    }
    Bits weight = bits_of(stepped);
    if (segment.is_bfloat16) weight = (weight + (turned(noise[at / kLanes], kNoiseTurns.weights) >> 16U)) & 0xffff0000U;
    lanes.store(weights, 0, start + at, __builtin_bit_cast(Floats, weight));
    lanes.store(gradients, Floats{});
  });
  if (Part != StepPart::kApply) firsts.finish(count, noise);
  if (Part == StepPart::kAdam) seconds.finish(count, noise);
}

}  // namespace

void compact_step(const CompactStep job) {
  for (int64_t block = job.first_block; block < job.first_block + job.blocks; ++block) {
    if (job.part == StepPart::kAdam) step_block<StepPart::kAdam>(job.step, job.segment, block);
    if (job.part == StepPart::kMomentum) step_block<StepPart::kMomentum>(job.step, job.segment, block);
    if (job.part == StepPart::kApply) step_block<StepPart::kApply>(job.step, job.segment, block);
  }
}

void widen(const Widen job) {
  const int64_t blocks = (job.width + kInt8Block - 1) / kInt8Block;
  const Matrix stored{const_cast<void*>(job.values), job.width,
                      job.format == NumberFormat::kBfloat16 ? Type::kBfloat16 : Type::kFloat32};
  for (int64_t row = 0; row < job.rows; ++row) {
    const int64_t source = job.ids != nullptr ? job.ids[row] : job.first_row + row;
    const int64_t own = source - job.first_own_row;
    const auto write_row = [&](auto load) {
      for_each_vector(job.width,
                      [&](int64_t at, auto lanes) { lanes.store(job.output, row, at, load(at, lanes) * job.factor); });
    };
    if (own >= 0 && own < job.own_row_count) {
      write_row([&](int64_t at, auto lanes) { return lanes.load(job.own_rows + own * job.width + at); });
    } else if (job.format == NumberFormat::kInt8) {
      const uint8_t* codes = static_cast<const uint8_t*>(job.values) + source * job.width;
      write_row([&](int64_t at, auto lanes) {
        return __builtin_convertvector(sign_extend(lanes.template read<Bytes>(codes + at)), Floats) *
               job.scales[source * blocks + at / kInt8Block];
      });
    } else {
      write_row([&](int64_t at, auto lanes) { return lanes.load(stored, source, at); });
    }
  }
}

}  // namespace nmt::kernels::NMT_ISA
