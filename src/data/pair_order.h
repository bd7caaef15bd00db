#pragma once

#include <cstdint>
#include <vector>

namespace nmt {

// Which pair stands at each position of each epoch. It stores no list, so any position can be read at once.
//
// Without weights, an epoch is a shuffle of all pairs. With them it has as many places, of which each part gets its
// share. A part fills its places by going through its own pairs, pass after pass and across epochs, so that no pair is
// used again before the others of its part have had their turn, give or take an epoch.
class PairOrder {
 public:
  PairOrder(const std::vector<int64_t>& part_sizes, const std::vector<double>& weights);

  int64_t epoch_size() const { return epoch_size_; }
  int64_t pair_at(uint64_t seed, int64_t epoch, int64_t position) const;

 private:
  struct Part {
    int64_t first_pair;
    int64_t pairs;
    int64_t first_place;
    int64_t places;
  };

  std::vector<Part> parts_;  // Those that have places.
  int64_t epoch_size_ = 0;
};

}  // namespace nmt
