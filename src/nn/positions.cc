#include "nn/positions.h"

#include <bit>
#include <cmath>

namespace nmt {
namespace {

// Rows of floats that are made on the host.
class HostTable {
 public:
  HostTable(int64_t rows, int64_t width) : width_(width), bits_(rows * width) {}

  void set(int64_t row, int64_t column, double value) {
    bits_[row * width_ + column] = std::bit_cast<int32_t>(static_cast<float>(value));
  }
  Tensor to(c10::Device device) const { return upload(bits_, device).view(at::kFloat).view({-1, width_}); }

 private:
  int64_t width_;
  std::vector<int32_t> bits_;
};

// OpenNMT-tf's and CTranslate2's: positions count from 1, and a row is all sines, then all cosines.
Tensor sinusoids(const StackSpec& stack, int64_t first, int64_t count, c10::Device device) {
  const int64_t half = stack.num_units / 2;
  HostTable table(count, stack.num_units);
  for (int64_t column = 0; column < half && stack.adds_sinusoids() && !device.is_meta(); ++column) {
    const double frequency = std::pow(10000.0, -static_cast<double>(column) / static_cast<double>(half - 1));
    for (int64_t row = 0; row < count; ++row) {
      const double angle = static_cast<double>(first + row + 1) * frequency;
      table.set(row, column, std::sin(angle));
      table.set(row, half + column, std::cos(angle));
    }
  }
  return table.to(device);
}

// Su et al. (2021), laid out as Rotation::table.
Tensor rotations(const StackSpec& stack, int64_t first, int64_t count, c10::Device device) {
  const int64_t pairs = stack.head_depth() / 2;
  HostTable table(count, 2 * pairs);
  for (int64_t pair = 0; pair < pairs && !device.is_meta(); ++pair) {
    const double frequency = stack.rotary_frequency(pair);
    const auto [cosines, sines] = stack.rotary_columns(pair);
    for (int64_t row = 0; row < count; ++row) {
      const double angle = static_cast<double>(first + row) * frequency;
      table.set(row, cosines, std::cos(angle));
      table.set(row, sines, std::sin(angle));
    }
  }
  return table.to(device);
}

// The table from the context's first position on: part of the kept one, if that is long enough.
template <typename Make>
Tensor rows_for(const Context& context, const Tensor& kept, const StackSpec& stack, const Make& make) {
  const int64_t first = context.first_position();
  const int64_t count = context.sentences.longest;
  return first + count <= kept.size(0) ? kept.slice(0, first) : make(stack, first, count, kept.device());
}

// Raffel et al. (2020). Each direction's near half of the buckets holds one distance each, and the far half grows
// geometrically. T5's logarithms are float32, and rounding decides some of its borders.
int32_t bucket_of(int64_t offset, const StackSpec& stack, bool causal) {
  const int64_t buckets = causal ? stack.position_buckets : stack.position_buckets / 2;
  const int64_t exact = buckets / 2;
  int64_t bucket = causal ? std::max<int64_t>(-offset, 0) : std::abs(offset);
  if (bucket >= exact) {
    const auto growth = [&](int64_t distance) {
      return std::log(static_cast<float>(distance) / static_cast<float>(exact));
    };
    const float far = growth(bucket) / growth(stack.bucket_max_distance) * static_cast<float>(buckets - exact);
    bucket = std::min(buckets - 1, exact + static_cast<int64_t>(far));
  }
  return static_cast<int32_t>(!causal && offset > 0 ? buckets + bucket : bucket);
}

}  // namespace

Positions::Positions(const Parameters& parameters, const ModelSpec& model, Side side)
    : stack_(model.stack(side)),
      causal_(side == Side::kTarget),
      imported_table_(parameters.find(positions_group(side) + "/encodings")),
      bucket_table_(parameters.find(positions_group(side) + "/bucket_bias")) {}

void Positions::allocate(c10::Device device, const Positions* other) {
  const bool is_like_other = other != nullptr && other->stack_.num_units == stack_.num_units &&
                             other->stack_.adds_sinusoids() == stack_.adds_sinusoids();
  sinusoids_ = is_like_other ? other->sinusoids_ : sinusoids(stack_, 0, kKeptRows, device);
  if (stack_.positions == PositionKind::kRotary) rotations_ = rotations(stack_, 0, kKeptRows, device);
  if (stack_.positions != PositionKind::kBuckets) return;
  std::vector<int32_t> buckets;
  for (int64_t offset = -stack_.bucket_max_distance; offset <= stack_.bucket_max_distance; ++offset)
    buckets.push_back(bucket_of(offset, stack_, causal_));
  buckets_ = upload(buckets, device);
}

Positions::Encodings Positions::encodings(const Context& context) const {
  const Tensor& positions = context.sentences.positions;
  if (imported_table_ == nullptr) return {rows_for(context, sinusoids_, stack_, sinusoids), positions};
  const Tensor& table = imported_table_->value;
  const int64_t first = context.first_position();
  if (first + context.sentences.longest <= table.size(0)) return {table.slice(0, first), positions};
  return {table, positions.add(first).clamp_max_(table.size(0) - 1)};  // Past its end, the last row is repeated.
}

std::optional<Rotation> Positions::rotation(const Context& context) const {
  if (!rotations_.defined()) return std::nullopt;
  return Rotation{rows_for(context, rotations_, stack_, rotations), context.sentences.positions,
                  stack_.rotary_interleave};
}

}  // namespace nmt
