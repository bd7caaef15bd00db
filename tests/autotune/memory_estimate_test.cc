#include "autotune/memory_estimate.h"

#include <gmock/gmock.h>

#include "autotune/probe.h"
#include "runtime/arena.h"
#include "support/model_variants.h"

namespace nmt {
namespace {

class MemoryEstimates : public testing::TestWithParam<ModelVariant> {};

INSTANTIATE_TEST_SUITE_P(Autotune, MemoryEstimates, testing::ValuesIn(model_variants()), name_of_variant);

TEST_P(MemoryEstimates, FollowTheMeasuredPeak) {
  const Device device({"cpu"});
  const Batch batch = worst_batch({20, 20}, {2000});
  for (const at::ScalarType type : {at::kFloat, at::kHalf}) {
    TrainableModel trainable(device, GetParam().spec, {kTestVocabulary, kTestVocabulary}, {},
                             {.consistency = type == at::kHalf ? 5.0 : 0}, type);
    trainable.allocate_weights();
    for (const std::vector<std::string>& frozen : std::vector<std::vector<std::string>>{
             {}, {"embeddings", "encoder"}, {"decoder"}, {"embeddings", "encoder", "decoder/layers"}}) {
      if (GetParam().spec.has_lora() && frozen.size() == 3) continue;  // Nothing may be left to train.
      trainable.enter_stage(frozen);
      const MemoryEstimator estimator(trainable, std::nullopt);
      for (const Retention retention : {Retention::kUsual, Retention::kSublayerInputs, Retention::kAll}) {
        cpu_arena().reset_peak();
        trainable.accumulate(batch, 5, {}, retention);
        const auto measured = static_cast<double>(cpu_arena().stats().peak_bytes - cpu_arena().stats().live_bytes);
        EXPECT_NEAR(static_cast<double>(estimator.activation_bytes(batch, retention)) / measured, 1, 0.05)
            << testing::PrintToString(frozen) << static_cast<int>(retention) << type;
      }
    }
  }
}

TEST(MemoryEstimate, CoversTheLargestSampleAndTheWholeLayer) {
  constexpr int64_t kClasses = 3000;
  const Device device({"cpu"});
  const Batch batch = worst_batch({20, 20}, {100});
  const TokenSample largest = sample_of_first(most_sampled_tokens(kClasses));
  for (const int64_t width : {12, 600}) {  // The sample's copy of the rows takes less than the logits, and more.
    ModelSpec spec = test_model_spec();
    spec.set_both(&StackSpec::num_units, width);
    TrainableModel trainable(device, spec, {kClasses, kClasses}, {}, {.may_sample = true}, at::kFloat);
    trainable.allocate_weights();
    trainable.enter_stage({});
    cpu_arena().reset_peak();
    for (const TokenSample* sample : {&largest, static_cast<const TokenSample*>(nullptr)})
      trainable.accumulate(batch, 5, {}, Retention::kUsual, sample);
    const auto measured = static_cast<double>(cpu_arena().stats().peak_bytes - cpu_arena().stats().live_bytes);
    const int64_t estimated = MemoryEstimator(trainable, std::nullopt).activation_bytes(batch, Retention::kUsual);
    EXPECT_NEAR(static_cast<double>(estimated) / measured, 1, 0.05) << width;
  }
}

TEST_P(MemoryEstimates, ForAGpuAreExtrapolatedToWhatADryRunCounts) {
  const Device device({"cpu"});
  ModelSpec spec = GetParam().spec;
  spec.set_both(&StackSpec::num_units, 144);
  const TrainableModel trainable(device, spec, {kTestVocabulary, kTestVocabulary}, {}, {0.1}, at::kHalf);
  MemoryEstimator estimator(trainable, 89);
  const BatchLimit size{600'000};
  const Batch batch = worst_batch({50, 50}, size);
  EXPECT_NEAR(static_cast<double>(estimator.estimate({50, 50}, size, Retention::kUsual).activations) /
                  static_cast<double>(estimator.activation_bytes(batch, Retention::kUsual)),
              1, 0.05);
}

}  // namespace
}  // namespace nmt
