#include <gmock/gmock.h>

#include "eval/deciding_metric.h"
#include "report/timeline.h"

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

TEST(EarlyStopping, TheLossRanksCheckpointsWhoseBleuIsNoise) {
  std::vector<EvalRecord> records = {{0, {{"bleu", 0.13}, {"loss", 7.5}}}, {16, {{"bleu", 0.12}, {"loss", 5.4}}}};
  EXPECT_EQ(chosen_evaluation(records, "bleu")->step, 16);
  records.front().metrics["bleu"] = 1.3;
  EXPECT_EQ(chosen_evaluation(records, "bleu")->step, 0);
}

TEST(EarlyStopping, TheBestIsHighestOrLowestByMetric) {
  EXPECT_EQ(best_evaluation(history("bleu", {1, 3, 3, 2}), "bleu")->step, 200);
  EXPECT_EQ(best_evaluation(history("loss", {2, 3, 1}), "loss")->step, 300);
  EXPECT_EQ(best_evaluation(history("loss", {2}), "bleu"), nullptr);
}

}  // namespace
}  // namespace nmt
