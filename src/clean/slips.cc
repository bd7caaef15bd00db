#include "clean/slips.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/parallel.h"
#include "clean/profile.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

// Some rows of a stretch, each with the target that each of a few shifts would give it.
struct Trial {
  Stretch* stretch = nullptr;
  std::vector<int64_t> rows;
  std::vector<int64_t> shifts;
  size_t first_pair = 0;  // They go by row, and then by shift.
};

// Its own, none, and those of the longer stretches around it. One more shows what a wrong shift scores.
std::vector<int64_t> shifts_to_try(const std::vector<Stretch>& stretches, int64_t own) {
  constexpr int64_t kFarthest = 50;
  std::set<int64_t> shifts = {0, stretches[own].shift, stretches[own].shift + 3};
  for (const int64_t step : {-1, 1}) {
    for (int64_t i = own + step; i >= 0 && i < std::ssize(stretches) && std::abs(i - own) < kFarthest; i += step) {
      if (stretches[i].is_unrelated || stretches[i].rows() <= stretches[own].rows()) continue;
      shifts.insert(stretches[i].shift);
      break;
    }
  }
  return {shifts.begin(), shifts.end()};
}

// The longest first. Those have more rows, so that the lexicon learns the corpus's words from them.
std::vector<Trial> plan_trials(std::vector<Stretch>& stretches) {
  constexpr int64_t kRowsToShare = 4000;
  constexpr int64_t kMostRows = 30'000;
  constexpr int64_t kRowsOfEach = 100;
  std::vector<Trial> trials;
  trials.reserve(stretches.size());
  for (int64_t i = 0; i < std::ssize(stretches); ++i)
    trials.push_back({&stretches[i], {}, shifts_to_try(stretches, i)});
  std::ranges::stable_sort(trials, std::greater<>(), [](const Trial& trial) { return trial.stretch->rows(); });
  const int64_t least = std::clamp<int64_t>(kMostRows / std::ssize(trials), 15, kRowsOfEach);
  int64_t rows_left = kMostRows + kRowsToShare;
  for (Trial& trial : trials) {
    const Stretch& stretch = *trial.stretch;
    const int64_t count =
        std::min({stretch.rows(), std::max(least, kRowsToShare * stretch.rows() / stretches.back().end), rows_left});
    for (int64_t i = 0; i < count; ++i) trial.rows.push_back(stretch.begin + i * stretch.rows() / count);
    rows_left -= count;
  }
  return trials;
}

std::vector<WordPair> read_trial_pairs(const ParallelFiles& files, std::vector<Trial>& trials) {
  std::map<int64_t, WordPair> by_row;
  for (const Trial& trial : trials) {
    for (const int64_t row : trial.rows) {
      for (const int64_t shift : trial.shifts) by_row[row + shift];
    }
  }
  PairReader reader(files);
  for (TextPair pair; reader.next(pair);) {
    if (const auto wanted = by_row.find(reader.pairs_read() - 1); wanted != by_row.end())
      wanted->second = PairProfile(pair).stems();
  }
  std::vector<WordPair> pairs;
  for (Trial& trial : trials) {
    trial.first_pair = pairs.size();
    for (const int64_t row : trial.rows) {
      for (const int64_t shift : trial.shifts) pairs.push_back({by_row[row][0], by_row[row + shift][1]});
    }
  }
  return pairs;
}

// One lexicon learns from the pairs of all shifts, so it favours none. The right ones bear each other out.
std::vector<double> score_trial_pairs(const std::vector<WordPair>& pairs, int threads) {
  constexpr double kGainOfASharedWord = 3;  // Such as a number or a name.
  const Lexicon lexicon(pairs, threads);
  std::vector<double> scores(pairs.size());
  parallel_for(pairs.size(), threads, [&](size_t i) {
    const auto [source, target] = lexicon.weigh(pairs[i], i < lexicon.pairs_learnt());
    const auto is_shared = [&](uint32_t word) { return std::ranges::count(pairs[i][1], word) > 0; };
    const auto shared = static_cast<double>(std::ranges::count_if(pairs[i][0], is_shared));
    scores[i] = (source.gain + target.gain + kGainOfASharedWord * shared) /
                std::sqrt(static_cast<double>(source.words + target.words + 1));
  });
  return scores;
}

// The one that beats each other shift in more rows than chance allows.
std::optional<int64_t> winning_shift(const Trial& trial, const std::vector<double>& scores) {
  constexpr double kDeviations = 2.5;
  constexpr double kLeastLead = 0.2;  // Of the rows.
  const size_t shifts = trial.shifts.size();
  const auto beats = [&](size_t one, size_t other) {
    double lead = 0;
    double decided = 0;
    for (size_t row = 0; row < trial.rows.size(); ++row) {
      const double difference =
          scores[trial.first_pair + row * shifts + one] - scores[trial.first_pair + row * shifts + other];
      if (difference == 0) continue;
      lead += std::copysign(1.0, difference);
      ++decided;
    }
    return lead > std::max(kDeviations * std::sqrt(decided), kLeastLead * decided);
  };
  for (size_t one = 0; one < shifts; ++one) {
    size_t beaten = 0;
    for (size_t other = 0; other < shifts; ++other) beaten += beats(one, other) ? 1 : 0;
    if (beaten == shifts - 1) return trial.shifts[one];
  }
  return std::nullopt;
}

}  // namespace

std::vector<Stretch> find_stretches(const LineLengths& lengths, const ParallelFiles& files, int threads) {
  std::vector<Stretch> stretches = lengths.likeliest_stretches();
  if (std::ranges::all_of(stretches, &Stretch::is_in_step)) return stretches;
  std::vector<Trial> trials = plan_trials(stretches);
  const std::vector<double> scores = score_trial_pairs(read_trial_pairs(files, trials), threads);
  for (const Trial& trial : trials) {
    Stretch& stretch = *trial.stretch;
    const std::optional<int64_t> shift = winning_shift(trial, scores);
    stretch.is_unrelated = !shift;
    stretch.shift = shift.value_or(0);
  }
  return lengths.settled(stretches);
}

}  // namespace nmt
