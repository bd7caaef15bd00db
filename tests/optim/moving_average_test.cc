#include "optim/moving_average.h"

#include <gmock/gmock.h>

#include "optim/trainable_model.h"
#include "support/tensors.h"

namespace nmt {
namespace {

TEST(MovingAverage, FollowsAllWeightsByOpenNmtsRuleAndSwapsExactly) {
  const Device device({"cpu"});
  for (const bool muon : {false, true}) {
    TrainableModel trainable(device, test_model_spec(), {kTestVocabulary, kTestVocabulary},
                             {.muon = muon, .moving_average_decay = 0.5}, {}, at::kBFloat16);
    trainable.allocate_weights();
    trainable.enter_stage({"encoder/layers/0"});
    const Parameters& parameters = trainable.model().parameters();
    trainable.average()->values().fill_(1);
    parameters.weights().fill_(2);
    trainable.step(0, {}, 0);
    trainable.dry_run_step();
    trainable.step(0, {}, 100);
    EXPECT_TRUE(parameters.narrow_copy().eq(2).all().item<bool>());
    trainable.average()->swap();
    EXPECT_LT(parameters.weights().sub(1.95).abs().max().item<float>(), 1e-6);
    trainable.average()->swap();
    EXPECT_TRUE(parameters.weights().eq(2).all().item<bool>());
  }
}

}  // namespace
}  // namespace nmt
