#include "data/update_stream.h"

#include <cmath>

#include "base/random.h"

namespace nmt {
namespace {

constexpr int64_t kPairsToCount = 32768;

Update gather_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor) {
  Update update;
  const uint64_t epoch_key = derive_key(derive_key(seed, "augmentation"), cursor.epoch);
  int64_t cost = 0;
  for (; cursor.position < corpus.size(); ++cursor.position) {
    const int64_t number = corpus.order().pair_at(seed, cursor.epoch, cursor.position);
    const TokenPair pair = corpus.pair(number, derive_key(epoch_key, cursor.position));
    cost += cost_in(limit.unit, pair.shape());
    if (cost > limit.size && update.batch.size() > 0) break;
    update.batch.add(number, pair.source, pair.target);
  }
  update.next = cursor.position == corpus.size() ? DataCursor{cursor.epoch + 1, 0} : cursor;
  return update;
}

}  // namespace

Update make_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor) {
  if (!corpus.samples_subwords()) return gather_update(corpus, seed, limit, cursor);
  Update update;
  with_sampling_seed(derive_key(derive_key(derive_key(seed, "subwords"), cursor.epoch), cursor.position),
                     [&] { update = gather_update(corpus, seed, limit, cursor); });
  return update;
}

int64_t updates_per_epoch(const Corpus& corpus, uint64_t seed, BatchLimit limit) {
  const int64_t enough = corpus.changes_pairs() ? kPairsToCount / 8 : kPairsToCount;  // That is slow.
  int64_t updates = 0;
  DataCursor cursor;
  for (; cursor.epoch == 0 && cursor.position < enough; ++updates)
    cursor = make_update(corpus, seed, limit, cursor).next;
  return std::llround(std::ceil(static_cast<double>(updates) / cursor.epochs(corpus.size())));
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
