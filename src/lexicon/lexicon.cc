#include "lexicon/lexicon.h"

#include <cmath>
#include <numeric>

#include "base/parallel.h"

namespace nmt {
namespace {

constexpr int kIterations = 4;
constexpr float kUnaligned = 0.1F;  // The share of words that are drawn by their frequency alone.
constexpr float kTension = 4;       // Of the diagonal, as in fast_align.
constexpr float kAnyOrder =
    0.3F;                    // The part of the prior that is flat, for languages that order their words differently.
constexpr float kDoubt = 1;  // A word's translations count for as much as their frequencies once it has so many.

// For each place of a line. The prior of an alignment, exp(-kTension * |i / n - j / m|), is a quotient of these.
const float* rises_of(size_t length) {
  static const std::vector<float> kTable = [] {
    std::vector<float> table((Lexicon::kLongestSide + 1) * Lexicon::kLongestSide);
    for (size_t n = 1; n <= Lexicon::kLongestSide; ++n) {
      for (size_t i = 0; i < n; ++i)
        table[n * Lexicon::kLongestSide + i] =
            std::exp(kTension * (static_cast<float>(i) + 0.5F) / static_cast<float>(n));
    }
    return table;
  }();
  return &kTable[length * Lexicon::kLongestSide];
}

float prior_of(float source_rise, float target_rise) {
  return kAnyOrder + std::min(source_rise, target_rise) / std::max(source_rise, target_rise);
}

// For each word, the place where it first stands.
std::vector<size_t> first_places(const std::vector<int32_t>& ids) {
  std::vector<size_t> places;
  places.reserve(ids.size());
  for (const int32_t id : ids) places.push_back(std::ranges::find(ids, id) - ids.begin());
  return places;
}

}  // namespace

// The entries and priors of one pair, [source word, target word].
class Lexicon::Grid {
 public:
  struct Cell {
    const Entry* entry;  // Null if the two never met.
    float prior;
  };

  Grid(const Lexicon& lexicon, const Ids& ids) : width_(ids[1].size()) {
    cells_.reserve(ids[0].size() * width_);
    // Most of the time would go on waiting for memory, so each row is fetched while the one before it is searched.
    const auto fetch_row = [&](size_t i) {
      if (i >= ids[0].size() || ids[0][i] < 0) return;
      for (const int32_t target : ids[1])
        __builtin_prefetch(&lexicon.entries_[lexicon.first_slot_of(ids[0][i], target)]);
    };
    const float* target_rises = rises_of(width_);
    fetch_row(0);
    for (size_t i = 0; i < ids[0].size(); ++i) {
      fetch_row(i + 1);
      const float rise = rises_of(ids[0].size())[i];
      for (size_t j = 0; j < width_; ++j) {
        const Entry* entry =
            std::min(ids[0][i], ids[1][j]) < 0 ? nullptr : &lexicon.entries_[lexicon.slot_of(ids[0][i], ids[1][j])];
        cells_.push_back({entry != nullptr && entry->target >= 0 ? entry : nullptr, prior_of(rise, target_rises[j])});
      }
    }
  }

  const Cell& at(size_t side, size_t own, size_t other) const {
    return cells_[side == 0 ? own * width_ + other : other * width_ + own];
  }

  // Times a cell's prior and probability, this is the share of a word of a learnt pair that the cell explains.
  float posterior_scale(size_t side, size_t own, float frequency) const {
    float priors = 0;
    float sum = 0;
    for (size_t other = 0; other < (side == 0 ? width_ : cells_.size() / width_); ++other) {
      const Cell& cell = at(side, own, other);
      priors += cell.prior;
      if (cell.entry != nullptr) sum += cell.prior * cell.entry->probability[side];
    }
    return 1 / (sum + priors * frequency * kUnaligned / (1 - kUnaligned));
  }

 private:
  size_t width_;
  std::vector<Cell> cells_;
};

// EM in two steps, neither of which lets two threads add to one number. The first goes by pairs and finds each word's
// normalizer. The second goes by source words, and adds up each one's counts in the corpus's order.
class Lexicon::Learner {
 public:
  Learner(Lexicon& lexicon, int threads) : lexicon_(lexicon), threads_(threads) {}

  void add(const WordPair& pair) {
    for (size_t side = 0; side < 2; ++side) {
      Words& words = lexicon_.words_[side];
      for (const uint32_t word : std::span(pair[side]).first(std::min(pair[side].size(), kLongestSide))) {
        const auto [found, is_new] = words.ids.try_emplace(word, words.ids.size());
        if (is_new) words.occurrences.push_back(0);
        ++words.occurrences[found->second];
        ++words.total;
      }
    }
    const Ids& ids = pairs_.emplace_back(lexicon_.ids_of(pair));
    scales_.push_back({std::vector<float>(ids[0].size()), std::vector<float>(ids[1].size())});
    places_.resize(lexicon_.words_[0].ids.size());
    for (uint32_t i = 0; i < ids[0].size(); ++i)
      places_[ids[0][i]].push_back({static_cast<uint32_t>(pairs_.size() - 1), i});
    cells_ += std::ssize(ids[0]) * std::ssize(ids[1]);
  }

  bool is_full() const { return cells_ >= kMostCells; }

  void learn() {
    make_rows();
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      if (iteration > 0) parallel_for(places_.size(), threads_, [&](size_t word) { normalize(word); });
      parallel_for(pairs_.size(), threads_, [&](size_t pair) { find_scales(pair); });
      parallel_for(places_.size(), threads_, [&](size_t word) { count(word); });
      sum_counts();
    }
  }

 private:
  struct Place {
    uint32_t pair;
    uint32_t word;
  };

  std::span<Entry> row_of(size_t source) const {
    const size_t start = lexicon_.row_starts_[source];
    return std::span(lexicon_.entries_).subspan(start, lexicon_.row_starts_[source + 1] - start);
  }

  size_t count_partners(size_t source) const {
    std::vector<int32_t> targets;
    for (const Place& place : places_[source])
      targets.insert(targets.end(), pairs_[place.pair][1].begin(), pairs_[place.pair][1].end());
    if (targets.size() < 1000) return targets.size();  // Few of those are the same.
    std::vector<bool> is_met(lexicon_.words_[1].ids.size());
    for (const int32_t target : targets) is_met[target] = true;
    return std::ranges::count(is_met, true);
  }

  void make_rows() {
    std::vector<size_t>& starts = lexicon_.row_starts_ = std::vector<size_t>(places_.size() + 1);
    parallel_for(places_.size(), threads_, [&](size_t source) { starts[source + 1] = count_partners(source) * 2 + 1; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    lexicon_.entries_.resize(starts.back());
    parallel_for(places_.size(), threads_, [&](size_t source) {
      for (const Place& place : places_[source]) {
        for (const int32_t target : pairs_[place.pair][1])
          lexicon_.entries_[lexicon_.slot_of(static_cast<int32_t>(source), target)].target = target;
      }
    });
  }

  void find_scales(size_t pair) {
    const Grid grid(lexicon_, pairs_[pair]);
    for (size_t side = 0; side < 2; ++side) {
      const Words& words = lexicon_.words_[side];
      for (size_t own = 0; own < pairs_[pair][side].size() && !pairs_[pair][1 - side].empty(); ++own)
        scales_[pair][side][own] =
            grid.posterior_scale(side, own, words.occurrences[pairs_[pair][side][own]] / words.total);
    }
  }

  void count(size_t source) {
    for (Entry& entry : row_of(source)) entry.count = {};
    for (const auto [pair, i] : places_[source]) {
      const std::vector<int32_t>& targets = pairs_[pair][1];
      const float rise = rises_of(pairs_[pair][0].size())[i];
      const float* target_rises = rises_of(targets.size());
      for (size_t j = 0; j < targets.size(); ++j) {
        Entry& entry = lexicon_.entries_[lexicon_.slot_of(static_cast<int32_t>(source), targets[j])];
        const float prior = prior_of(rise, target_rises[j]);
        entry.count[0] += prior * entry.probability[0] * scales_[pair][0][i];
        entry.count[1] += prior * entry.probability[1] * scales_[pair][1][j];
      }
    }
  }

  void sum_counts() {
    auto& [sources, targets] = lexicon_.words_;
    std::vector<double> by_target(targets.ids.size());
    sources.explained.clear();
    for (size_t source = 0; source < places_.size(); ++source) {
      double sum = 0;
      for (const Entry& entry : row_of(source)) {
        if (entry.target < 0) continue;
        by_target[entry.target] += entry.count[0];
        sum += entry.count[1];
      }
      sources.explained.push_back(static_cast<float>(sum));
    }
    targets.explained.assign(by_target.begin(), by_target.end());
  }

  // The doubt keeps a rare word from explaining all that stands beside it.
  void normalize(size_t source) {
    const auto& [sources, targets] = lexicon_.words_;
    for (Entry& entry : row_of(source)) {
      if (entry.target < 0) continue;
      entry.probability = {entry.count[0] / (targets.explained[entry.target] + kDoubt),
                           entry.count[1] / (sources.explained[source] + kDoubt)};
    }
  }

  Lexicon& lexicon_;
  int threads_;
  std::vector<Ids> pairs_;
  std::vector<std::array<std::vector<float>, 2>> scales_;  // By pair, side and word.
  std::vector<std::vector<Place>> places_;                 // Of each source word.
  int64_t cells_ = 0;
};

Lexicon::Lexicon(std::span<const WordPair> pairs, int threads) {
  Learner learner(*this, threads);
  for (; pairs_learnt_ < pairs.size() && !learner.is_full(); ++pairs_learnt_) learner.add(pairs[pairs_learnt_]);
  learner.learn();
}

Lexicon::Ids Lexicon::ids_of(const WordPair& pair) const {
  Ids ids;
  for (size_t side = 0; side < 2; ++side) {
    ids[side].reserve(pair[side].size());
    for (const uint32_t word : std::span(pair[side]).first(std::min(pair[side].size(), kLongestSide))) {
      const auto found = words_[side].ids.find(word);
      ids[side].push_back(found != words_[side].ids.end() ? found->second : -1);
    }
  }
  return ids;
}

size_t Lexicon::first_slot_of(int32_t source, int32_t target) const {
  const uint32_t hash = static_cast<uint32_t>(target) * 0x9e3779b1U;
  return row_starts_[source] + (hash * (row_starts_[source + 1] - row_starts_[source]) >> 32U);
}

inline size_t Lexicon::slot_of(int32_t source, int32_t target) const {
  const size_t start = row_starts_[source];
  const size_t end = row_starts_[source + 1];
  size_t slot = first_slot_of(source, target);
  while (entries_[slot].target != target && entries_[slot].target >= 0) slot = slot + 1 < end ? slot + 1 : start;
  return slot;
}

double Lexicon::probability(Side from, uint32_t word, uint32_t translation) const {
  const size_t given = from == Side::kSource ? 0 : 1;
  const Ids ids = given == 0 ? ids_of({{{word}, {translation}}}) : ids_of({{{translation}, {word}}});
  if (std::min(ids[0][0], ids[1][0]) < 0) return 0;
  return entries_[slot_of(ids[0][0], ids[1][0])].count[1 - given] / (words_[given].explained[ids[given][0]] + kDoubt);
}

std::vector<Lexicon::Link> Lexicon::links(float least) const {
  std::array<std::vector<uint32_t>, 2> words;
  for (size_t side = 0; side < 2; ++side) {
    words[side].resize(words_[side].ids.size());
    for (const auto& [word, id] : words_[side].ids) words[side][id] = word;
  }
  std::vector<Link> links;
  for (size_t source = 0; source < words[0].size(); ++source) {
    for (size_t slot = row_starts_[source]; slot < row_starts_[source + 1]; ++slot) {
      const Entry& entry = entries_[slot];
      if (entry.target < 0) continue;
      const std::array probability = {entry.count[1] / (words_[0].explained[source] + kDoubt),
                                      entry.count[0] / (words_[1].explained[entry.target] + kDoubt)};
      if (std::max(probability[0], probability[1]) >= least)
        links.push_back({words[0][source], words[1][entry.target], probability});
    }
  }
  return links;
}

Lexicon::Evidence Lexicon::explain(size_t side, const Ids& ids, const Grid& grid, bool is_learnt) const {
  const Words& words = words_[side];
  const size_t count = ids[side].size();
  const size_t others = ids[1 - side].size();
  // What this pair has added to the counts, at the first places of their words.
  const std::vector<size_t> first = first_places(ids[side]);
  const std::vector<size_t> other_first = first_places(ids[1 - side]);
  std::vector<float> own_counts(count * others);
  std::vector<float> own_explained(others);
  std::vector<float> own_occurrences(count);
  for (size_t own = 0; own < count && is_learnt; ++own) {
    const float scale = grid.posterior_scale(side, own, words.occurrences[ids[side][own]] / words.total);
    ++own_occurrences[first[own]];
    for (size_t other = 0; other < others; ++other) {
      const Grid::Cell& cell = grid.at(side, own, other);
      const float share = cell.prior * cell.entry->probability[side] * scale;
      own_counts[first[own] * others + other_first[other]] += share;
      own_explained[other_first[other]] += share;
    }
  }
  std::vector<float> inverse_totals(others);
  for (size_t other = 0; other < others; ++other) {
    const int32_t id = ids[1 - side][other];
    const float explained = id < 0 ? 0 : words_[1 - side].explained[id] - own_explained[other_first[other]];
    inverse_totals[other] = 1 / (std::max(explained, 0.0F) + kDoubt);
  }
  Evidence evidence{.words = static_cast<int64_t>(count)};
  for (size_t own = 0; own < count; ++own) {
    const float seen = ids[side][own] < 0 ? 0 : words.occurrences[ids[side][own]] - own_occurrences[first[own]];
    const float rarity = seen > 0 ? words.total / seen : 0;
    float priors = 0;
    float weighted = 0;
    float flat = 0;
    for (size_t other = 0; other < others; ++other) {
      const Grid::Cell& cell = grid.at(side, own, other);
      const float met =
          cell.entry == nullptr ? 0 : cell.entry->count[side] - own_counts[first[own] * others + other_first[other]];
      const float ratio = (std::max(met, 0.0F) * rarity + kDoubt) * inverse_totals[other];
      priors += cell.prior;
      weighted += cell.prior * ratio;
      flat += ratio;
    }
    if (seen == 0) continue;  // Nothing is known of it.
    const float gain = std::log(kUnaligned + (1 - kUnaligned) * weighted / priors);
    evidence.gain += gain;
    evidence.order += gain - std::log(kUnaligned + (1 - kUnaligned) * flat / static_cast<float>(others));
  }
  return evidence;
}

std::array<Lexicon::Evidence, 2> Lexicon::weigh(const WordPair& pair, bool is_learnt) const {
  if (pair[0].empty() || pair[1].empty()) return {};
  const Ids ids = ids_of(pair);
  const Grid grid(*this, ids);
  return {explain(0, ids, grid, is_learnt), explain(1, ids, grid, is_learnt)};
}

}  // namespace nmt
