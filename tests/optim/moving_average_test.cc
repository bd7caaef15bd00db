#include "optim/moving_average.h"

#include <gmock/gmock.h>

#include "support/tensors.h"

namespace nmt {
namespace {

TEST(MovingAverage, FollowsOpenNmtsRuleAndSwapsExactly) {
  const auto model = random_model(test_model_spec());
  const Tensor& weights = model->parameters().weights();
  weights.fill_(1);
  const MovingAverage average(model->parameters(), 0.5);
  weights.fill_(2);
  average.update(0);
  average.update(100);
  average.swap();
  EXPECT_FLOAT_EQ(weights[3].item<float>(), 1.95);
  average.swap();
  EXPECT_TRUE(weights.eq(2).all().item<bool>());
}

}  // namespace
}  // namespace nmt
