#pragma once

#include <future>

#include "data/batch.h"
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

struct Update {
  Batch batch;
  DataCursor next;
};

// Takes pairs while their cost stays within `limit`, and at least one. An update never crosses the end of an epoch.
// The result depends on the arguments alone: never on memory, timing or the split into micro-batches.
Update make_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor);

// The count for the first epoch; later ones differ by an update or so. For a large corpus, an estimate from its start.
int64_t updates_per_epoch(const Corpus& corpus, uint64_t seed, BatchLimit limit);

// Successive updates, each prepared on a background thread while the one before is trained on.
class UpdateStream {
 public:
  UpdateStream(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor start);

  Update next();

 private:
  void prepare(DataCursor cursor);

  const Corpus& corpus_;
  uint64_t seed_;
  BatchLimit limit_;
  std::future<Update> upcoming_;
};

}  // namespace nmt
