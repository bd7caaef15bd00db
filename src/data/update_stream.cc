#include "data/update_stream.h"

#include <cmath>

#include "base/random.h"

namespace nmt {
namespace {

constexpr int64_t kPairsToCount = 32768;

Update gather_update(const Corpus& corpus, BatchLimit limit, PairStream& pairs) {
  Update update;
  const int64_t epoch = pairs.cursor().epoch;
  for (int64_t cost = 0; pairs.cursor().epoch == epoch; pairs.advance()) {
    const PairStream::Item& item = pairs.front();
    const TokenPair pair = corpus.resampled(item.tokens);
    cost += cost_in(limit.unit, pair.shape());
    if (cost > limit.size && update.batch.size() > 0) break;
    update.batch.add(item.number, pair.source, pair.target);
  }
  update.next = pairs.cursor();
  return update;
}

// SentencePiece draws an update's splits from one sequence, so that part has one thread.
Update take_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, PairStream& pairs) {
  if (!corpus.samples_subwords()) return gather_update(corpus, limit, pairs);
  Update update;
  const DataCursor start = pairs.cursor();
  with_sampling_seed(derive_key(derive_key(derive_key(seed, "subwords"), start.epoch), start.position),
                     [&] { update = gather_update(corpus, limit, pairs); });
  return update;
}

}  // namespace

Update make_update(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor cursor) {
  PairStream pairs(corpus, seed, cursor, /*threads=*/0);
  return take_update(corpus, seed, limit, pairs);
}

int64_t updates_per_epoch(const Corpus& corpus, uint64_t seed, BatchLimit limit) {
  const int64_t enough = corpus.changes_pairs() ? kPairsToCount / 8 : kPairsToCount;  // That is slow.
  int64_t updates = 0;
  DataCursor cursor;
  for (; cursor.epoch == 0 && cursor.position < enough; ++updates)
    cursor = make_update(corpus, seed, limit, cursor).next;
  return std::llround(std::ceil(static_cast<double>(updates) / cursor.epochs(corpus.size())));
}

UpdateStream::UpdateStream(const Corpus& corpus, uint64_t seed, BatchLimit limit, DataCursor start, int threads)
    : corpus_(corpus), seed_(seed), limit_(limit), pairs_(corpus, seed, start, threads > 1 ? threads : 0) {
  prepare();
}

Update UpdateStream::next() {
  Update update = upcoming_.get();
  prepare();
  return update;
}

void UpdateStream::prepare() {
  upcoming_ = std::async(std::launch::async, [this] { return take_update(corpus_, seed_, limit_, pairs_); });
}

}  // namespace nmt
