#include "data/update_stream.h"

#include <numeric>

#include "support/word_corpus.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

using Updates = WordCorpus;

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
    for (UpdateStream stream(corpus, seed, limit, cursor, 1 + static_cast<int>(seed % 3)); cursor.epoch < 4;) {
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

TEST_F(Updates, AugmentedAndSampledOnesAreTheSameOnAnyNumberOfThreads) {
  std::string text;
  for (int line = 0; line < 1500; ++line) text += fmt::format("The weather was nice on day {} of our journey.\n", line);
  add_part(text, text);
  config.data.augmentation = {
      .uppercase = 0.1, .typos = 0.5, .join = 0.1, .numbers = 0.3, .terms = 0.5, .matches = 0.5};
  config.data.marks = config.data.augmentation.marks();
  for (const std::string options : {"vocab_size: 300", "vocab_size: 300, sampling: {alpha: 0.1}"}) {
    config.data.subwords = load_config({.assignments = {"data.subwords={" + options + "}"}}).data.subwords;
    pipeline = prepare_pipeline(config.data, scratch.path());
    const Corpus corpus = load();
    UpdateStream stream(corpus, 1, {9000}, {0, 700}, 3);
    for (DataCursor cursor{0, 700}; cursor.epoch < 2;) {
      const Update alone = make_update(corpus, 1, {9000}, cursor);
      const Update update = stream.next();
      ASSERT_EQ(update.batch.source.ids, alone.batch.source.ids);
      ASSERT_EQ(update.batch.labels, alone.batch.labels);
      ASSERT_EQ(update.batch.longest().covering(corpus.longest()), corpus.longest());
      ASSERT_EQ(cursor = update.next, alone.next);
    }
  }
}

TEST_F(Updates, SampledSubwordsVaryByEpochAndSeedAloneAndSpellTheSameText) {
  const std::string text = "the weather is rather nice over there";
  add_part(text + "\n" + text + " and here\n", text + "\n" + text + " and here\n");
  for (const std::string type : {"bpe", "unigram"}) {
    config.data.subwords =
        load_config({.assignments = {"data.subwords={sampling: {alpha: 0.1}, model_type: " + type + "}"}})
            .data.subwords;
    config.data.source_sequence_controls = {.end = true};
    pipeline = prepare_pipeline(config.data, scratch.path());
    const Corpus corpus = load();
    std::set<TokenIds> splits;
    for (int64_t epoch = 0; epoch < 20; ++epoch) {
      const Batch batch = make_update(corpus, 1, {1}, {epoch, 0}).batch;
      EXPECT_EQ(batch.labels, make_update(corpus, 1, {1}, {epoch, 0}).batch.labels);
      EXPECT_EQ(batch.longest().covering(corpus.longest()), corpus.longest());
      EXPECT_THAT(pipeline.target.decode(batch.labels), testing::StartsWith(text));
      EXPECT_EQ(batch.source.ids.back(), kEosId);
      splits.insert(batch.labels);
    }
    EXPECT_GT(splits.size(), 4) << type;
  }
}

}  // namespace
}  // namespace nmt
