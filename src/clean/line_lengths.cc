#include "clean/line_lengths.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/utf8.h"

namespace nmt {
namespace {

using Lengths = std::array<std::vector<uint8_t>, 2>;

constexpr float kUnrelatedGain = -0.15F;  // A wrong shift gains about -0.4 for a row, and the right one 0.5.

uint8_t length_at(const std::vector<uint8_t>& side, int64_t row) {
  return row >= 0 && row < std::ssize(side) ? side[row] : 0;
}

struct Moments {
  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double mean() const { return sum / std::max(count, 1.0); }
  double deviation() const { return std::sqrt(std::max(squares / std::max(count, 1.0) - mean() * mean(), 0.0)); }

  double count = 0;
  double sum = 0;
  double squares = 0;
};

// Nothing where the lines have much the same length, as in a sorted corpus.
std::optional<double> correlation_in(const Lengths& lengths, const Stretch& stretch) {
  constexpr double kLeastDeviation = 2.5;  // A ninth of the length.
  Moments sources;
  Moments targets;
  Moments products;
  for (int64_t row = stretch.begin; row < stretch.end; ++row) {
    const double source = lengths[0][row];
    const double target = length_at(lengths[1], row + stretch.shift);
    if (source == 0 || target == 0) continue;
    sources.add(source);
    targets.add(target);
    products.add(source * target);
  }
  if (std::min(sources.deviation(), targets.deviation()) < kLeastDeviation) return std::nullopt;
  return (products.mean() - sources.mean() * targets.mean()) / (sources.deviation() * targets.deviation());
}

// How much likelier two lengths are in a translation than by chance, in nats, if their logarithms are jointly normal.
class LengthGains {
 public:
  explicit LengthGains(const Lengths& lengths) : lengths_(lengths) {
    constexpr double kCorrelation = 0.85;
    constexpr double kRest = 1 - kCorrelation * kCorrelation;
    constexpr double kLeast = -1.6;  // Any pair may be noise.
    std::array<Moments, 2> sides;
    for (size_t side = 0; side < 2; ++side) {
      for (const uint8_t length : lengths[side]) {
        if (length > 0) sides[side].add(length);
      }
    }
    const auto standard = [&](size_t side, size_t length) {
      return std::clamp((static_cast<double>(length) - sides[side].mean()) / std::max(sides[side].deviation(), 1.0),
                        -2.0, 2.0);
    };
    for (size_t source = 1; source < kLengths; ++source) {
      for (size_t target = 1; target < kLengths; ++target) {
        const double x = standard(0, source);
        const double y = standard(1, target);
        const double gain =
            kCorrelation * (2 * x * y - kCorrelation * (x * x + y * y)) / (2 * kRest) - std::log(kRest) / 2;
        table_[source * kLengths + target] = static_cast<float>(std::max(gain, kLeast));
      }
    }
  }

  float at(int64_t row, int64_t shift) const {
    return table_[lengths_[0][row] * kLengths + length_at(lengths_[1], row + shift)];
  }

 private:
  static constexpr size_t kLengths = 256;

  const Lengths& lengths_;
  std::vector<float> table_ = std::vector<float>(kLengths * kLengths, kUnrelatedGain);
};

// Viterbi's search, with a state for each shift and one for none. Any change of state starts from the best path, so
// only that path's stretches need to be stored.
std::vector<Stretch> search_shifts(const LengthGains& gains, int64_t rows, const std::set<int64_t>& shifts) {
  constexpr float kCostOfAChange = 14;
  struct Path {
    Stretch last;
    float score = 0;       // Below the best.
    int64_t earlier = -1;  // In `ended`.
  };
  std::vector<Path> paths = {{}, {{.is_unrelated = true}, -kCostOfAChange}};
  for (const int64_t shift : shifts) {
    if (shift != 0) paths.push_back({{.shift = shift}, -kCostOfAChange});
  }
  std::vector<Path> ended = {paths.front()};
  size_t best = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const float top = paths[best].score;
    size_t next_best = best;
    float next_top = -HUGE_VALF;
    for (Path& path : paths) {
      path.score -= top;
      if (path.score < -kCostOfAChange) {
        path.last.begin = row;
        path.score = -kCostOfAChange;
        path.earlier = std::ssize(ended) - 1;
      }
      path.score += path.last.is_unrelated ? kUnrelatedGain : gains.at(row, path.last.shift);
      if (path.score > next_top) std::tie(next_top, next_best) = std::pair{path.score, &path - paths.data()};
    }
    if (std::exchange(best, next_best) != next_best) ended.push_back(paths[best]);
  }
  std::vector<Stretch> stretches;
  for (int64_t each = std::ssize(ended) - 1; each >= 0; each = ended[each].earlier) {
    stretches.push_back(ended[each].last);
    stretches.back().end = std::exchange(rows, stretches.back().begin);
  }
  std::ranges::reverse(stretches);
  return stretches;
}

// A block of lines that one side lacks can move it further than the search looks.
std::optional<int64_t> far_shift_of(const LengthGains& gains, const Stretch& stretch) {
  constexpr int64_t kRowsTried = 200;
  constexpr float kShown = 20;
  const int64_t begin = stretch.begin + std::max<int64_t>(stretch.rows() - kRowsTried, 0) / 2;
  const auto gain_of = [&](int64_t shift) {
    float gain = 0;
    for (int64_t row = begin; row < std::min(begin + kRowsTried, stretch.end); ++row) gain += gains.at(row, shift);
    return gain;
  };
  std::pair best = {std::max(gain_of(stretch.shift), 0.0F) + kShown, std::optional<int64_t>()};
  for (int64_t shift = -LineLengths::kFarthestShift; shift <= LineLengths::kFarthestShift; ++shift)
    best = std::max(best, {gain_of(shift), shift});
  return best.second;
}

void join_onto(std::vector<Stretch>& stretches, const Stretch& next) {
  const bool is_alike = !stretches.empty() && stretches.back().end == next.begin &&
                        stretches.back().shift == next.shift && stretches.back().is_unrelated == next.is_unrelated;
  (is_alike ? stretches.back() : stretches.emplace_back(next)).end = next.end;
}

// Where nothing fits between two different shifts, the partners are in doubt. Otherwise the shift around it stands,
// unless the stretch is more than a noisy page and its lengths disagree.
std::vector<Stretch> joined(const Lengths& lengths, const std::vector<Stretch>& found) {
  constexpr double kLeastCorrelation = 0.35;  // Aligned text has about 0.8.
  constexpr int64_t kFewestUnrelated = 100;
  std::vector<Stretch> whole;
  for (const Stretch& stretch : found) join_onto(whole, stretch);
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < whole.size(); ++i) {
    Stretch stretch = whole[i];
    if (stretch.is_unrelated) {
      stretch.shift = i == 0 ? 0 : whole[i - 1].shift;
      const bool is_long = stretch.rows() >= kFewestUnrelated;
      const bool is_between_shifts = i + 1 < whole.size() && whole[i + 1].shift != stretch.shift;
      if (is_between_shifts && !is_long) continue;
      stretch.is_unrelated = is_long && correlation_in(lengths, stretch).value_or(1) < kLeastCorrelation;
    }
    join_onto(stretches, stretch);
  }
  return stretches;
}

// The rows from `edge` inwards that it takes to show that the shift holds.
int64_t rows_in_doubt(const LengthGains& gains, const Stretch& stretch, int64_t edge, int64_t step) {
  constexpr float kShown = 3;
  const int64_t most = stretch.is_unrelated ? 0 : std::min<int64_t>(stretch.rows(), 20);
  int64_t rows = 0;
  for (float gain = 0; rows < most && gain < kShown; ++rows)
    gain = std::max(gain + gains.at(edge + rows * step, stretch.shift), 0.0F);
  return rows;
}

// Where the shift falls by N, N sources have no partner. The search changes over anywhere among them, so they are cut
// out where the two stretches gain least.
std::vector<Stretch> without_lone_sources(const LengthGains& gains, std::vector<Stretch> stretches) {
  for (size_t i = 1; i < stretches.size(); ++i) {
    Stretch& first = stretches[i - 1];
    Stretch& second = stretches[i];
    const int64_t lone = first.end + first.shift - second.begin - second.shift;
    if (lone <= 0 || lone >= second.rows()) continue;
    float gain = 0;
    std::pair<float, int64_t> best;  // With the number of rows that the first gives up.
    for (int64_t rows = 1; rows <= std::min(lone, first.rows()); ++rows) {
      gain += gains.at(second.begin + lone - rows, second.shift) - gains.at(first.end - rows, first.shift);
      best = std::max(best, {gain, rows});
    }
    first.end -= best.second;
    second.begin += lone - best.second;
  }
  return stretches;
}

std::vector<Stretch> without_rows_in_doubt(const LengthGains& gains, const std::vector<Stretch>& found) {
  std::vector<Stretch> stretches;
  Stretch last;
  for (size_t i = 0; i < found.size(); ++i) {
    Stretch stretch = found[i];
    if (i > 0 || stretch.shift != 0) stretch.begin += rows_in_doubt(gains, stretch, stretch.begin, 1);
    if (i + 1 < found.size()) stretch.end -= rows_in_doubt(gains, stretch, stretch.end - 1, -1);
    stretch.begin = std::max(stretch.begin, last.end + last.shift - stretch.shift);  // No target is used twice.
    if (stretch.begin < stretch.end) stretches.push_back(last = stretch);
  }
  return stretches;
}

}  // namespace

void LineLengths::add(const TextPair& row) {
  constexpr double kStepsInADoubling = 16;
  constexpr double kSlack = 4;  // Bytes.
  for (size_t side = 0; side < 2; ++side) {
    const auto bytes = static_cast<double>(utf8::trim(side == 0 ? row.source : row.target).size());
    lengths_[side].push_back(
        bytes == 0 ? 0 : static_cast<uint8_t>(std::min(kStepsInADoubling * std::log2(bytes + kSlack), 255.0)));
    if (bytes == 0) continue;
    ends_[side] = std::ssize(lengths_[side]);
    ++with_text_[side];
  }
}

std::vector<Stretch> LineLengths::likeliest_stretches() const {
  constexpr int64_t kNear = 32;
  constexpr size_t kMostFarShifts = 64;
  std::set<int64_t> shifts;
  for (int64_t shift = -kNear; shift <= kNear; ++shift) shifts.insert({shift, surplus() + shift});
  const LengthGains gains(lengths_);
  std::vector<Stretch> stretches = search_shifts(gains, std::ssize(lengths_[0]), shifts);
  const size_t near = shifts.size();
  for (size_t i = 0; i < std::min(stretches.size(), kMostFarShifts); ++i) {
    if (const auto far = stretches[i].is_in_step() ? std::nullopt : far_shift_of(gains, stretches[i]))
      shifts.insert(*far);
  }
  return shifts.size() > near ? search_shifts(gains, std::ssize(lengths_[0]), shifts) : stretches;
}

std::vector<Stretch> LineLengths::settled(const std::vector<Stretch>& stretches) const {
  const LengthGains gains(lengths_);
  return without_rows_in_doubt(gains, without_lone_sources(gains, joined(lengths_, stretches)));
}

}  // namespace nmt
