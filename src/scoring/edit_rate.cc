#include "scoring/edit_rate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace nmt {
namespace {

using WordIds = std::vector<int>;

constexpr int64_t kLongestShifted = 10;
constexpr int64_t kFarthestShift = 50;
constexpr int64_t kMostShiftsTried = 1000;
constexpr int64_t kHalfBand = 25;
constexpr int64_t kOutsideBand = INT32_MAX;

// Levenshtein's table, in a band around its diagonal. Cell (i, j) is for i words of the hypothesis and j of the
// reference.
class EditTable {
 public:
  EditTable(const WordIds& hypothesis, const WordIds& reference) {
    const int64_t rows = std::ssize(hypothesis);
    const int64_t columns = std::ssize(reference);
    const double slope = static_cast<double>(columns) / static_cast<double>(std::max<int64_t>(rows, 1));
    const int64_t half = kHalfBand + (slope / 2 > kHalfBand ? std::llround(std::ceil(slope / 2)) : 0);
    for (int64_t i = 0; i <= rows; ++i) {
      const auto middle = static_cast<int64_t>(static_cast<double>(i) * slope);
      const int64_t begin = std::max<int64_t>(0, middle - half);
      const int64_t end = i == 0 || i == rows ? columns + 1 : std::min(columns + 1, middle + half);
      bands_.push_back({begin, begin, std::ssize(cells_)});
      for (int64_t j = begin; j < end; ++j, ++bands_.back().end) {
        cells_.push_back(i == 0 ? j
                                : std::min({j == 0 ? kOutsideBand
                                                   : at(i - 1, j - 1) + (hypothesis[i - 1] == reference[j - 1] ? 0 : 1),
                                            at(i - 1, j) + 1, at(i, j - 1) + 1}));
      }
    }
  }

  int64_t distance() const { return cells_.back(); }
  int64_t at(int64_t i, int64_t j) const {
    const Band& band = bands_[i];
    return j >= band.begin && j < band.end ? cells_[band.first_cell + j - band.begin] : kOutsideBand;
  }

 private:
  struct Band {
    int64_t begin, end, first_cell;
  };

  std::vector<Band> bands_;
  std::vector<int64_t> cells_;
};

// One cheapest path through the table.
struct EditPath {
  EditPath(const WordIds& hypothesis, const WordIds& reference)
      : is_wrong(hypothesis.size(), true), is_missed(reference.size(), true), words_until(reference.size() + 1) {
    const EditTable table(hypothesis, reference);
    distance = table.distance();
    for (int64_t i = std::ssize(hypothesis), j = std::ssize(reference); j > 0;) {
      const bool matches = i > 0 && hypothesis[i - 1] == reference[j - 1];
      words_until[j] = i;
      if (i > 0 && table.at(i, j) == table.at(i - 1, j - 1) + (matches ? 0 : 1)) {
        is_wrong[--i] = !matches;
        is_missed[--j] = !matches;
      } else {
        --(i > 0 && table.at(i, j) == table.at(i - 1, j) + 1 ? i : j);
      }
    }
  }

  int64_t distance = 0;
  std::vector<bool> is_wrong;        // For each word of the hypothesis.
  std::vector<bool> is_missed;       // For each word of the reference.
  std::vector<int64_t> words_until;  // How many of the hypothesis go with the first j of the reference.
};

struct Shift {
  int64_t gain = 0;
  int64_t length = 0;
  int64_t start = 0;
  int64_t place = 0;

  auto rank() const { return std::tuple{gain, length, -start, -place}; }

  // A place inside the run itself counts from the run's end.
  WordIds applied_to(WordIds words) const {
    const auto word = [&](int64_t i) { return words.begin() + std::min(i, std::ssize(words)); };
    if (place < start) {
      std::rotate(word(place), word(start), word(start + length));
    } else {
      std::rotate(word(start), word(start + length), word(place > start + length ? place : place + length));
    }
    return words;
  }
};

// A run is worth moving if the reference has it elsewhere, and both have a fault there.
Shift best_shift(const WordIds& hypothesis, const WordIds& reference, int64_t& tried) {
  const EditPath path(hypothesis, reference);
  Shift best;
  for (int64_t ours = 0; ours < std::ssize(hypothesis); ++ours) {
    const int64_t last = std::min(ours + kFarthestShift, std::ssize(reference) - 1);
    for (int64_t theirs = std::max<int64_t>(0, ours - kFarthestShift); theirs <= last; ++theirs) {
      const int64_t longest =
          std::min({kLongestShifted, std::ssize(hypothesis) - ours, std::ssize(reference) - theirs});
      bool has_wrong = false;
      bool has_missed = false;
      for (int64_t n = 0; n < longest && hypothesis[ours + n] == reference[theirs + n]; ++n) {
        has_wrong = has_wrong || path.is_wrong[ours + n];
        has_missed = has_missed || path.is_missed[theirs + n];
        const int64_t partner = path.words_until[theirs + 1] - 1;
        if (!has_wrong || !has_missed || (partner >= ours && partner <= ours + n)) continue;
        for (int64_t j = theirs; j <= theirs + n + 1; ++j) {
          if (j > theirs && path.words_until[j] == path.words_until[j - 1]) continue;
          Shift shift{0, n + 1, ours, path.words_until[j]};
          shift.gain = path.distance - EditTable(shift.applied_to(hypothesis), reference).distance();
          if (shift.rank() > best.rank()) best = shift;
          if (++tried == kMostShiftsTried) return {};
        }
      }
    }
  }
  return best;
}

}  // namespace

int64_t count_edits(const std::vector<std::u32string_view>& hypothesis,
                    const std::vector<std::u32string_view>& reference) {
  std::map<std::u32string_view, int> ids;
  const auto numbered = [&](const std::vector<std::u32string_view>& words) {
    WordIds numbers(words.size());
    std::ranges::transform(words, numbers.begin(),
                           [&](std::u32string_view word) { return ids.emplace(word, ids.size()).first->second; });
    return numbers;
  };
  WordIds words = numbered(hypothesis);
  const WordIds wanted = numbered(reference);
  for (int64_t shifts = 0, tried = 0;; ++shifts) {
    const Shift shift = best_shift(words, wanted, tried);
    if (shift.gain <= 0) return shifts + EditTable(words, wanted).distance();
    words = shift.applied_to(std::move(words));
  }
}

}  // namespace nmt
