#pragma once

#include <future>

#include "batch/batch.h"
#include "data/pair_stream.h"

namespace nmt {

struct Update {
  Batch batch;
  DataCursor next;
};

// Takes pairs while their cost stays within `limit`, and at least one. An update never crosses the end of an epoch.
// The result depends on the arguments alone: never on memory, timing or the split into micro-batches.
Update make_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor);

// The count for the first epoch; later ones differ by an update or so. For a large corpus, an estimate from its start.
int64_t updates_per_epoch(const Corpus& corpus, uint64_t seed, BatchLimit limit);

// Successive updates, each prepared in the background while the one before is trained on. They are those of
// make_update(), with any number of threads.
class UpdateStream {
 public:
  UpdateStream(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor start, int threads = 1);

  Update next();

 private:
  void prepare();

  const Corpus& corpus_;
  uint64_t seed_;
  BatchLimit limit_;
  PairStream pairs_;
  std::future<Update> upcoming_;  // Uses the pairs, so it ends first.
};

}  // namespace nmt
