#include "optim/loss_scaler.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(LossScaler, GrowsWhenCalmAndStaysInItsBounds) {
  LossScaler scaler;
  for (int64_t update = 0; update < LossScaler::kGrowthInterval; ++update) scaler.finish_update(false);
  EXPECT_EQ(scaler.scale, 32);
  for (int update = 0; update < 100'000; ++update) scaler.finish_update(false);
  EXPECT_EQ(scaler.scale, LossScaler::kHighest);
  for (int update = 0; update < 100; ++update) scaler.finish_update(true);
  EXPECT_EQ(scaler.scale, LossScaler::kLowest);
}

}  // namespace
}  // namespace nmt
