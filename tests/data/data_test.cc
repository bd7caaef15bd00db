#include <numeric>

#include "data/permutation.h"
#include "data/training_corpus.h"
#include "data/update_stream.h"
#include "support/scratch.h"

namespace nmt {
namespace {

Corpus random_corpus(int pairs) {
  RandomStream random(1);
  Corpus corpus;
  for (int i = 0; i < pairs; ++i) {
    const TokenIds source(1 + random.below(30), 3);
    corpus.add(source, TokenIds(1 + random.below(30), 4));
  }
  return corpus;
}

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

TEST(Updates, AreFullAndCoverEachEpochInANewOrder) {
  const Corpus corpus = random_corpus(200);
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

TEST(Updates, CountExamplesAndTakeAtLeastOnePair) {
  const Corpus corpus = random_corpus(20);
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

TrainingCorpus load(const std::string& sources, const std::string& targets) {
  const Scratch scratch;
  const Config config{.data = {scratch.write("sources", sources), scratch.write("targets", targets)},
                      .train = {.maximum_features_length = 2, .maximum_labels_length = 3}};
  const Tokenizer tokenizer(Vocabulary({"a", "b"}));
  check_training_files(config.data);
  return load_training_corpus(config, {tokenizer, tokenizer}, 2);
}

TEST(TrainingCorpus, DropsPairsWholeAndCountsThem) {
  const TrainingCorpus corpus = load("a a\n\na a a\na\nb\nb\n", "a a a\nb\nb\nb b b b\n \nb\n");
  ASSERT_EQ(corpus.pairs.size(), 2);
  EXPECT_THAT(corpus.pairs.target(1), ElementsAre(4));
  EXPECT_EQ(corpus.dropped.empty, 2);
  EXPECT_EQ(corpus.dropped.long_source, 1);
  EXPECT_EQ(corpus.dropped.long_target, 1);
}

TEST(TrainingCorpus, RefusesWhatCannotBeTrainedOn) {
  EXPECT_THAT(refusal([] { load("a\nb\n", "a\n"); }), AllOf(HasSubstr("has 2 lines"), HasSubstr("targets' has 1")));
  EXPECT_THAT(refusal([] { load("", ""); }), HasSubstr("is empty"));
  EXPECT_THAT(refusal([] { load("a a a\n", "a\n"); }), HasSubstr("1 over train.maximum_features_length"));
  EXPECT_THAT(refusal([] { load("a\na\n", "a\n\xe4\n"); }), HasSubstr("targets', line 2: not UTF-8"));
}

}  // namespace
}  // namespace nmt
