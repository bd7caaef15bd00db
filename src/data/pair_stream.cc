#include "data/pair_stream.h"

#include "base/random.h"

namespace nmt {
namespace {

constexpr int64_t kPairsInARun = 512;  // A millisecond or more, so that starting its thread costs little.
constexpr int kMostDataThreads = 8;

// Fewer if the epoch ends.
std::vector<PairStream::Item> make_pairs(const Corpus& corpus, uint64_t seed, DataCursor first, int64_t count) {
  const uint64_t epoch_key = derive_key(derive_key(seed, "augmentation"), first.epoch);
  std::vector<PairStream::Item> items;
  for (int64_t position = first.position; position < std::min(first.position + count, corpus.size()); ++position) {
    const int64_t number = corpus.order().pair_at(seed, first.epoch, position);
    items.push_back({number, corpus.pair(number, derive_key(epoch_key, position))});
  }
  return items;
}

}  // namespace

PairStream::PairStream(const Corpus& corpus, uint64_t seed, DataCursor start, int threads)
    : corpus_(corpus),
      seed_(seed),
      threads_(std::min(threads, kMostDataThreads)),
      cursor_(after(start, 0)),
      unstarted_(cursor_) {}

DataCursor PairStream::after(DataCursor cursor, int64_t pairs) const {
  cursor.position += pairs;
  return cursor.position < corpus_.size() ? cursor : DataCursor{cursor.epoch + 1, 0};
}

PairStream::Run PairStream::next_run() {
  if (threads_ == 0) return make_pairs(corpus_, seed_, cursor_, 1);
  for (; ahead_.size() <= threads_; unstarted_ = after(unstarted_, kPairsInARun))
    ahead_.push_back(std::async(std::launch::async, make_pairs, std::cref(corpus_), seed_, unstarted_, kPairsInARun));
  std::future<Run> first = std::move(ahead_.front());
  ahead_.pop_front();
  return first.get();
}

const PairStream::Item& PairStream::front() {
  if (place_in_run_ == run_.size()) {
    run_ = next_run();
    place_in_run_ = 0;
  }
  return run_[place_in_run_];
}

void PairStream::advance() {
  ++place_in_run_;
  cursor_ = after(cursor_, 1);
}

}  // namespace nmt
