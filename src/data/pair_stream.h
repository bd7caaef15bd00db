#pragma once

#include <deque>
#include <future>

#include "data/corpus.h"

namespace nmt {

// The next pair to be trained on.
struct DataCursor {
  int64_t epoch = 0;
  int64_t position = 0;  // In that epoch's shuffled order.

  double epochs(int64_t corpus_size) const {
    return static_cast<double>(epoch) + static_cast<double>(position) / static_cast<double>(corpus_size);
  }
  bool operator==(const DataCursor&) const = default;
};

// The augmented pairs in their order, epoch after epoch. Each is a function of the seed and its place, so threads can
// make runs of them ahead.
class PairStream {
 public:
  struct Item {
    int64_t number;  // In the corpus.
    TokenPair tokens;
  };

  // With no threads, each pair is made when it is asked for.
  PairStream(const Corpus& corpus, uint64_t seed, DataCursor start, int threads);

  DataCursor cursor() const { return cursor_; }
  const Item& front();  // The pair at the cursor.
  void advance();       // Past what front() gave.

 private:
  using Run = std::vector<Item>;

  Run next_run();
  DataCursor after(DataCursor cursor, int64_t pairs) const;

  const Corpus& corpus_;
  uint64_t seed_;
  size_t threads_;
  DataCursor cursor_;
  DataCursor unstarted_;  // Where the runs in `ahead_` end.
  Run run_;
  size_t place_in_run_ = 0;
  std::deque<std::future<Run>> ahead_;
};

}  // namespace nmt
