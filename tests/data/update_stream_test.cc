#include <numeric>

#include "data/permutation.h"

#include "data/update_stream.h"
#include "support/word_corpus.h"

namespace nmt {
namespace {

using Updates = WordCorpus;

TEST(Permutation, VisitsEverythingOnce) {
  for (const int64_t size : {1, 2, 3, 16, 17, 1000, 4097}) {
    std::vector<int> visits(size);
    for (int64_t i = 0; i < size; ++i) ++visits.at(Permutation(size, 5)[i]);
    EXPECT_THAT(visits, testing::Each(1)) << size;
  }
}

TEST(Permutation, SpreadsASortedCorpusEvenly) {
  const Permutation order(100'000, 9);
  std::vector<int> tenths(10);
  for (int64_t i = 0; i < 5000; ++i) ++tenths[order[i] / 10'000];
  EXPECT_THAT(tenths, testing::Each(AllOf(testing::Gt(420), testing::Lt(580))));
}

TEST_F(Updates, AreFullAndCoverEachEpochInANewOrder) {
  RandomStream random(1);
  add_random_part(200, random);
  const Corpus corpus = load();
  const BatchLimit limit{100};
  UpdateStream stream(corpus, 1, limit, {});
  std::vector<std::vector<int64_t>> epochs(2);
  int64_t first_epoch_updates = 0;
  for (DataCursor cursor; cursor.epoch < 2;) {
    const Update update = stream.next();
    EXPECT_EQ(make_update(corpus, 1, limit, cursor).batch.pair_numbers, update.batch.pair_numbers) << "seeking";
    const auto costs = update.batch.costs(limit.unit);
    const int64_t cost = std::accumulate(costs.begin(), costs.end(), int64_t{0});
    EXPECT_LE(cost, limit.size);
    if (update.next.position > 0) {
      EXPECT_GT(cost + make_update(corpus, 1, limit, update.next).batch.shape(0).cost(), limit.size);
    }
    std::ranges::copy(update.batch.pair_numbers, std::back_inserter(epochs[cursor.epoch]));
    first_epoch_updates += cursor.epoch == 0 ? 1 : 0;
    cursor = update.next;
  }
  EXPECT_EQ(updates_per_epoch(corpus, 1, limit), first_epoch_updates);
  EXPECT_NE(epochs[0], epochs[1]);
  EXPECT_EQ(std::set(epochs[0].begin(), epochs[0].end()).size(), 200);
  EXPECT_TRUE(std::ranges::is_permutation(epochs[0], epochs[1]));
}

TEST_F(Updates, CountExamplesAndTakeAtLeastOnePair) {
  RandomStream random(1);
  add_random_part(20, random);
  const Corpus corpus = load();
  EXPECT_EQ(make_update(corpus, 1, {7, BatchUnit::kExamples}, {}).batch.size(), 7);
  EXPECT_EQ(make_update(corpus, 1, {1}, {}).batch.size(), 1);
}

TEST(Batch, ASliceKnowsItsPlaceInTheUpdate) {
  Batch batch;
  batch.add(0, TokenIds{3, 4}, TokenIds{5, 6});
  batch.add(1, TokenIds{7}, TokenIds{8});
  const Batch second = batch.slice({1, 2});
  EXPECT_THAT(second.target.ids, ElementsAre(kStartId, 8));
  EXPECT_THAT(second.labels, ElementsAre(8, kEndId));
  EXPECT_THAT(second.target.offsets, ElementsAre(0, 2));
  EXPECT_EQ(second.source.first_place, 2);
  EXPECT_EQ(second.target.first_place, 3);
  EXPECT_THAT(batch.costs(BatchUnit::kTokens), ElementsAre(3, 2));
}

TEST_F(Updates, AreTheSamePairsInOrderWhateverTheirSizeAndWhereverTheyStart) {
  for (uint64_t seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    RandomStream random(seed);
    config.data = {};
    for (uint64_t parts = 1 + random.below(3); parts > 0; --parts) {
      add_random_part(1 + random.below(60), random);
      if (seed % 2 == 0) config.data.train_files_weights.push_back(0.1 + random.uniform());
    }
    const Corpus corpus = load();
    const BatchLimit limit{1 + static_cast<int64_t>(random.below(200)), static_cast<BatchUnit>(random.below(2))};
    DataCursor cursor{static_cast<int64_t>(random.below(3)), static_cast<int64_t>(random.below(corpus.size()))};
    for (UpdateStream stream(corpus, seed, limit, cursor); cursor.epoch < 4;) {
      const Update update = stream.next();
      const auto costs = update.batch.costs(limit.unit);
      ASSERT_TRUE(costs.size() == 1 || std::accumulate(costs.begin(), costs.end(), int64_t{0}) <= limit.size);
      for (const int64_t number : update.batch.pair_numbers)
        ASSERT_EQ(number, corpus.order().pair_at(seed, cursor.epoch, cursor.position++));
      if (cursor.position == corpus.size()) cursor = {cursor.epoch + 1, 0};
      ASSERT_EQ(update.next, cursor);
    }
  }
}

TEST_F(Updates, OfALargeCorpusAreCountedFromItsStart) {
  RandomStream random(1);
  add_random_part(70'000, random);
  const Corpus corpus = load();
  int64_t updates = 0;
  for (DataCursor cursor; cursor.epoch == 0; ++updates) cursor = make_update(corpus, 1, {3000}, cursor).next;
  EXPECT_NEAR(updates_per_epoch(corpus, 1, {3000}), updates, 4);
}

TEST(PairOrder, WeightsSetTheSharesAndEveryPairGetsItsTurn) {
  const PairOrder order({900, 50, 50}, {1, 3, 0});
  ASSERT_EQ(order.epoch_size(), 1000);
  std::vector<int> visits(1000);
  for (int64_t epoch = 0; epoch < 18; ++epoch) {
    for (int64_t position = 0; position < 1000; ++position) ++visits.at(order.pair_at(1, epoch, position));
  }
  EXPECT_THAT(std::vector(visits.begin(), visits.begin() + 900), testing::Each(18 * 250 / 900));
  EXPECT_THAT(std::vector(visits.begin() + 900, visits.begin() + 950), testing::Each(18 * 750 / 50));
  EXPECT_THAT(std::vector(visits.begin() + 950, visits.end()), testing::Each(0));
  int early = 0;
  for (int64_t position = 0; position < 200; ++position) early += order.pair_at(1, 0, position) < 900 ? 1 : 0;
  EXPECT_NEAR(early, 50, 20) << "the parts should be mixed within an epoch";
}

TEST_F(Updates, SampledSubwordsVaryByEpochAndSeedAloneAndSpellTheSameText) {
  const std::string text = "the weather is rather nice over there";
  add_part(text + "\n" + text + " and here\n", text + "\n" + text + " and here\n");
  for (const std::string type : {"bpe", "unigram"}) {
    config.data.subwords =
        load_config({.assignments = {"data.subwords={sampling: {alpha: 0.1}, model_type: " + type + "}"}})
            .data.subwords;
    config.data.source_sequence_controls = {.end = true};
    codec = prepare_codec(config.data, scratch.path());
    const Corpus corpus = load();
    std::set<TokenIds> splits;
    for (int64_t epoch = 0; epoch < 20; ++epoch) {
      const Batch batch = make_update(corpus, 1, {1}, {epoch, 0}).batch;
      EXPECT_EQ(batch.labels, make_update(corpus, 1, {1}, {epoch, 0}).batch.labels);
      EXPECT_EQ(batch.longest().covering(corpus.longest()), corpus.longest());
      EXPECT_THAT(codec.target.decode(batch.labels), testing::StartsWith(text));
      EXPECT_EQ(batch.source.ids.back(), kEndId);
      splits.insert(batch.labels);
    }
    EXPECT_GT(splits.size(), 4) << type;
  }
}

}  // namespace
}  // namespace nmt
