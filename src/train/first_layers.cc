#include "train/first_layers.h"

namespace nmt {
namespace {

constexpr float kRandomPart = 0.5F;
constexpr float kGainOfValues = 1;
constexpr float kGainOfOutput = 2;
constexpr double kScoreOfANeighbour = 9.5;
constexpr double kShareOfFastPairs = 0.375;  // The others hardly turn within a sentence.

// `gain` times the identity, whose diagonal starts at `first_row`.
struct Identity {
  float gain = 0;
  int64_t first_row = 0;
};

// From the identity's first row on, shrinks the random values and adds it.
void shrink(const Parameter& matrix, Identity identity = {}) {
  const int64_t width = matrix.shape[1];
  write_from_host(matrix.stored(), [&](int64_t first, std::span<float> values) {
    download_chunk(matrix.stored(), first, values);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t row = (first + i) / width - identity.first_row;
      if (row >= 0) values[i] = kRandomPart * values[i] + (row == (first + i) % width ? identity.gain : 0);
    }
  });
}

// How many tokens back a head looks. The encoder's heads look both ways.
double distance_for(int64_t head, Side side) {
  constexpr std::array kOfEncoder = {1, -1, 2, -2};
  constexpr std::array kOfDecoder = {1, 2, 3, 4};
  return (side == Side::kSource ? kOfEncoder : kOfDecoder)[head % kOfEncoder.size()];
}

// The biases of queries, keys and values. Each key's is its query's, turned on by the head's distance, so that the
// rotation brings the two into line at just that distance.
std::vector<float> biases_towards_neighbours(const StackSpec& stack, Side side) {
  const int64_t depth = stack.head_depth();
  const int64_t pairs = depth / 2;
  const double fast_pairs = std::ceil(kShareOfFastPairs * static_cast<double>(pairs));
  const double length =
      std::sqrt(kScoreOfANeighbour / fast_pairs * (stack.scale_attention_scores ? std::sqrt(depth) : 1));
  std::vector<float> biases(3 * stack.attention_width());
  for (int64_t head = 0; head < stack.num_heads; ++head) {
    float* query = &biases[head * depth];
    float* key = query + stack.attention_width();
    for (int64_t pair = 0; pair < std::llround(fast_pairs); ++pair) {
      const double angle = distance_for(head, side) * stack.rotary_frequency(pair);
      const auto [first, second] = stack.rotary_columns(pair);
      query[first] = static_cast<float>(length);
      key[first] = static_cast<float>(length * std::cos(angle));
      key[second] = static_cast<float>(length * std::sin(angle));
    }
  }
  return biases;
}

void start_sublayer(const Transformer& model, Side side, const SublayerSpec& sublayer) {
  const StackSpec& stack = model.spec().stack(side);
  const auto own = [&](const char* name) -> const Parameter& {
    return *model.parameters().find(sublayer.group_name + "/" + name);
  };
  switch (sublayer.kind) {
    case SublayerKind::kSelfAttention:
      if (stack.positions != PositionKind::kRotary || !stack.mha_bias) return;
      shrink(own("input/weight"));
      return write_from_host(own("input/bias").stored(), [&](int64_t first, std::span<float> values) {
        std::copy_n(biases_towards_neighbours(stack, side).begin() + first, values.size(), values.begin());
      });
    case SublayerKind::kCrossAttention:
      shrink(own("memory/weight"), {kGainOfValues, stack.attention_width()});
      return shrink(own("output/weight"), {kGainOfOutput});
    case SublayerKind::kFeedForward:
      return shrink(own("output/weight"));
  }
}

}  // namespace

void start_layers(const Transformer& model) {
  for (const Side side : kSides) {
    if (!model.spec().stack(side).pre_norm) continue;
    for (const SublayerSpec& sublayer : sublayers_of(model.spec(), side)) start_sublayer(model, side, sublayer);
  }
}

}  // namespace nmt
