#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "spec/model_spec.h"

namespace nmt {

// The source's words and the target's. A word is any number, such as a token's id or a hash.
using WordPair = std::array<std::vector<uint32_t>, 2>;

// How likely each word is to be translated by each other one, in both directions, as IBM Model 1 learns it with a prior
// for the diagonal. It doesn't depend on the number of threads, and is safe to share between them.
class Lexicon {
 public:
  static constexpr size_t kLongestSide = 100;  // Later words are ignored.
  // Time and memory go by the products of the pairs' lengths. Later pairs are ignored once their sum reaches this.
  static constexpr int64_t kMostCells = 30'000'000;

  Lexicon(std::span<const WordPair> pairs, int threads);

  size_t pairs_learnt() const { return pairs_learnt_; }

  // That `word`, of the side `from`, is translated by `translation`.
  double probability(Side from, uint32_t word, uint32_t translation) const;

  struct Link {
    uint32_t source;
    uint32_t target;
    std::array<float, 2> probability;  // That the word of this side is translated by the other.
  };
  // All that have at least this probability in one direction.
  std::vector<Link> links(float least) const;

  // What one side of a pair says of the other's words. Each is a sum over those words, in nats.
  struct Evidence {
    double gain = 0;   // Over their frequencies.
    double order = 0;  // Of the diagonal over any order.
    int64_t words = 0;
  };
  // For the source's words, and the target's. A pair that it has learnt from would vouch for itself, so its own counts
  // are left out.
  std::array<Evidence, 2> weigh(const WordPair& pair, bool is_learnt) const;

 private:
  using Ids = std::array<std::vector<int32_t>, 2>;  // -1 for an unknown word.

  // A source word's with one target word. The arrays are by the side whose word is explained.
  struct Entry {
    int32_t target = -1;
    std::array<float, 2> probability{1, 1};  // From which the last counts were taken.
    std::array<float, 2> count{};
  };
  struct Words {
    std::unordered_map<uint32_t, int32_t> ids;
    std::vector<float> occurrences;
    std::vector<float> explained;  // How many of the other side's words each has explained.
    float total = 0;
  };
  class Grid;
  class Learner;

  Ids ids_of(const WordPair& pair) const;
  size_t first_slot_of(int32_t source, int32_t target) const;
  // The source word's entry for that target word, or else the free one where it belongs.
  size_t slot_of(int32_t source, int32_t target) const;
  Evidence explain(size_t side, const Ids& ids, const Grid& grid, bool is_learnt) const;

  std::array<Words, 2> words_;
  std::vector<size_t> row_starts_;  // Each source word has a hash table of its own in the next.
  std::vector<Entry> entries_;
  size_t pairs_learnt_ = 0;
};

}  // namespace nmt
