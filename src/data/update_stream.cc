#include "data/update_stream.h"

#include "data/permutation.h"

namespace nmt {
namespace {

Permutation epoch_order(const Corpus& corpus, uint64_t seed, int64_t epoch) {
  return {corpus.size(), derive_key(derive_key(seed, "shuffle"), epoch)};
}

int64_t end_of_update(const Corpus& corpus, const Permutation& order, BatchLimit limit, int64_t begin) {
  int64_t cost = 0;
  int64_t end = begin;
  for (; end < corpus.size(); ++end) {
    cost += cost_in(limit.unit, corpus.shape(order[end]));
    if (cost > limit.size && end > begin) break;
  }
  return end;
}

}  // namespace

Update make_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor) {
  const Permutation order = epoch_order(corpus, seed, cursor.epoch);
  const int64_t end = end_of_update(corpus, order, limit, cursor.position);
  Update update;
  for (int64_t position = cursor.position; position < end; ++position) {
    const int64_t pair = order[position];
    update.batch.add(pair, corpus.source(pair), corpus.target(pair));
  }
  update.next = end == corpus.size() ? DataCursor{cursor.epoch + 1, 0} : DataCursor{cursor.epoch, end};
  return update;
}

int64_t updates_per_epoch(const Corpus& corpus, uint64_t seed, BatchLimit limit) {
  const Permutation order = epoch_order(corpus, seed, 0);
  int64_t updates = 0;
  for (int64_t position = 0; position < corpus.size(); ++updates)
    position = end_of_update(corpus, order, limit, position);
  return updates;
}

UpdateStream::UpdateStream(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor start)
    : corpus_(corpus), seed_(seed), limit_(limit) {
  prepare(start);
}

Update UpdateStream::next() {
  Update update = upcoming_.get();
  prepare(update.next);
  return update;
}

void UpdateStream::prepare(DataCursor cursor) {
  upcoming_ = std::async(std::launch::async, make_update, std::cref(corpus_), seed_, limit_, cursor);
}

}  // namespace nmt
