#include <gmock/gmock.h>

#include "train/early_stopping.h"
#include "train/timeline.h"

namespace nmt {
namespace {

std::vector<EvalRecord> history(const std::string& metric, const std::vector<double>& scores) {
  std::vector<EvalRecord> records;
  records.reserve(scores.size());
  for (const double score : scores) records.push_back({100 * (std::ssize(records) + 1), {{metric, score}}});
  return records;
}

TEST(EarlyStopping, ComparesWithTheEvaluationBeforeTheWindow) {
  const EarlyStoppingConfig bleu{.metric = "bleu", .min_improvement = 0.5, .steps = 2};
  EXPECT_FALSE(should_stop_early(history("bleu", {10, 9}), bleu));
  EXPECT_TRUE(should_stop_early(history("bleu", {10, 9, 10.5}), bleu));
  EXPECT_FALSE(should_stop_early(history("bleu", {30, 10, 10.6, 9}), bleu));
  EXPECT_FALSE(should_stop_early(history("loss", {3, 2, 1}), {.steps = 2}));
  EXPECT_TRUE(should_stop_early(history("loss", {1, 2, 3}), {.steps = 2}));
  EXPECT_FALSE(should_stop_early(history("bleu", {0, 0, 0}), {.metric = "bleu", .steps = 2, .min_step = 301}));
}

TEST(EarlyStopping, TheBestIsHighestOrLowestByMetric) {
  EXPECT_EQ(best_evaluation(history("bleu", {1, 3, 3, 2}), "bleu")->step, 200);
  EXPECT_EQ(best_evaluation(history("loss", {2, 3, 1}), "loss")->step, 300);
  EXPECT_EQ(best_evaluation(history("loss", {2}), "bleu"), nullptr);
}

TEST(Timeline, TheNearestLimitCounts) {
  const TrainConfig train{.max_step = 1000, .max_epochs = 4, .max_seconds = 100};
  EXPECT_EQ(progress_at({100, 2, 10}, train), 0.5);
  EXPECT_EQ(seconds_left({100, 2, 10}, {}, train), 10);
  EXPECT_FALSE(reached_limit({999, 3.9, 99}, train));
  EXPECT_EQ(reached_limit({5, 1, 100}, train), "max_time");
  EXPECT_FALSE(seconds_left({100, 2, 10}, {}, {}));
}

TEST(Timeline, IntervalsAndStagesCountStepsOrEpochs) {
  EXPECT_TRUE(is_due({100}, {199}, {200}));
  EXPECT_FALSE(is_due({100}, {200}, {201}));
  EXPECT_TRUE(is_due({0.1, true}, {1, 0.29}, {2, 0.3}));
  EXPECT_FALSE(is_due({0.1, true}, {2, 0.3}, {3, 0.31}));
  const TrainConfig train{.stages = {{}, {{1.5, true}}}};
  EXPECT_EQ(stage_at({900, 1.4}, train), 0);
  EXPECT_EQ(stage_at({901, 1.5}, train), 1);
}

}  // namespace
}  // namespace nmt
