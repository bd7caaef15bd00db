#include "data/pair_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/permutation.h"

namespace nmt {

PairOrder::PairOrder(const std::vector<int64_t>& part_sizes, const std::vector<double>& weights) {
  const double all_pairs = std::accumulate(part_sizes.begin(), part_sizes.end(), 0.0);
  const double all_weights = std::accumulate(weights.begin(), weights.end(), 0.0);
  int64_t first_pair = 0;
  for (size_t part = 0; part < part_sizes.size(); first_pair += part_sizes[part++]) {
    if (part_sizes[part] == 0 || (!weights.empty() && weights[part] == 0)) continue;
    const int64_t places = weights.empty()
                               ? part_sizes[part]
                               : std::max<int64_t>(1, std::llround(all_pairs * (weights[part] / all_weights)));
    parts_.push_back({first_pair, part_sizes[part], epoch_size_, places});
    epoch_size_ += places;
  }
}

int64_t PairOrder::pair_at(uint64_t seed, int64_t epoch, int64_t position) const {
  const int64_t place = Permutation(epoch_size_, derive_key(derive_key(seed, "shuffle"), epoch))[position];
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, place, {}, &Part::first_place));
  if (part.places == part.pairs) return part.first_pair + place - part.first_place;
  const int64_t draw = epoch * part.places + place - part.first_place;
  const uint64_t pass_key = derive_key(derive_key(derive_key(seed, "part"), part.first_pair), draw / part.pairs);
  return part.first_pair + Permutation(part.pairs, pass_key)[draw % part.pairs];
}

}  // namespace nmt
