#include <ATen/ops/cat.h>

#include "optim/trainable_model.h"
#include "runtime/arena.h"
#include "support/model_variants.h"

// The CPU plays the device here. Streams and races are tested on the simulator, in end_to_end/gpu/test_offload.py.
namespace nmt {
namespace {

using enum Offload;

struct OffloadCase {
  ModelSpec spec;
  OptimizerConfig optimizer;
  at::ScalarType type = at::kBFloat16;
  LossOptions loss;
};

// Wide enough that a matrix is stepped in several runs.
ModelSpec wide_spec() {
  return model_from_yaml("{num_units: 72, ffn_inner_dim: 333, dropout: 0.1}", test_model_spec());
}

class OffloadedRun {
 public:
  OffloadedRun(const OffloadCase& given, Offload level)
      : trainable(device, given.spec, {kTestVocabulary, 301}, given.optimizer, given.loss, given.type) {
    trainable.allocate_weights(level);
    trainable.model().parameters().initialize(1);
    if (trainable.average() != nullptr) trainable.average()->restart();
    trainable.enter_stage({}, level);
  }

  void accumulate(uint64_t seed) { trainable.accumulate(random_batch(5, 9, seed), seed, {40}, Retention::kUsual); }

  // Of two micro-batches.
  TrainableModel::StepResult update() {
    ++steps;
    for (const uint64_t seed : {2 * steps, 2 * steps + 1}) accumulate(seed);
    return trainable.step(0.01, {40}, static_cast<int64_t>(steps), nullptr, steps);
  }

  // All that lasts: the weights, their copy, their average and the moments.
  Tensor state() const {
    std::vector<Tensor> parts;
    for (const Parameter& parameter : trainable.model().parameters().all()) {
      parts.push_back(parameter.flat);
      if (parameter.compute_copy.defined()) parts.push_back(parameter.compute_copy.flatten());
    }
    if (trainable.average() != nullptr) parts.push_back(trainable.average()->values());
    for (const auto& [name, group] : trainable.optimizer().state()) parts.push_back(group.buffer);
    for (Tensor& part : parts) part = part.view(at::kByte);
    return at::cat(parts);
  }

  Device device{{"cpu"}};
  TrainableModel trainable;
  uint64_t steps = 0;
};

void expect_same_at_each_level(const OffloadCase& given) {
  OffloadedRun plain(given, kNone);
  const std::array expected = {plain.update(), plain.update(), plain.update()};
  for (const Offload level : {kOptimizer, kGradients}) {
    SCOPED_TRACE(name_of(level));
    OffloadedRun run(given, level);
    for (const auto& [loss, norm, overflowed] : expected) {
      const TrainableModel::StepResult found = run.update();
      EXPECT_EQ(found.loss_sum, loss);
      EXPECT_NEAR(found.gradient_norm, norm, 1e-6 * norm);
    }
    EXPECT_TRUE(run.state().equal(plain.state()));
  }
}

class OffloadedModels : public testing::TestWithParam<ModelVariant> {};
INSTANTIATE_TEST_SUITE_P(All, OffloadedModels, testing::ValuesIn(model_variants()), name_of_variant);

TEST_P(OffloadedModels, HaveTheBitsOfOnesThatAreNot) { expect_same_at_each_level({GetParam().spec}); }

TEST(Offload, ChangesNoBitWithAnyOptimizerStorageOrPrecision) {
  using enum NumberFormat;
  for (const bool muon : {false, true}) {
    for (const StorageConfig storage : {StorageConfig{}, {.moments_in_8_bits = true}, {kBfloat16, kFloat32, true}}) {
      for (const at::ScalarType type : {at::kFloat, at::kHalf, at::kBFloat16}) {
        SCOPED_TRACE(fmt::format("{} {} {}", muon, storage.moments_in_8_bits, c10::toString(type)));
        OptimizerConfig optimizer{.muon = muon, .weight_decay = 0.1, .storage = storage};
        if (storage.master_weights == kFloat32) optimizer.moving_average_decay = 0.9;
        expect_same_at_each_level({wide_spec(), optimizer, type});
      }
    }
  }
}

TEST(Offload, TheLevelMayChangeWithEachStage) {
  const OffloadCase given{wide_spec(), {.moving_average_decay = 0.9}};
  OffloadedRun plain(given, kNone);
  OffloadedRun run(given, kOptimizer);
  const std::vector<std::pair<std::vector<std::string>, Offload>> stages = {{{"encoder"}, kNone},
                                                                            {{"decoder/layers/1/ffn"}, kGradients},
                                                                            {{"embeddings", "encoder"}, kOptimizer},
                                                                            {{}, kGradients},
                                                                            {{}, kNone}};
  for (const auto& [frozen, level] : stages) {
    plain.trainable.enter_stage(frozen);
    run.trainable.enter_stage(frozen, level);
    for (OffloadedRun* each : {&plain, &run}) {
      each->update();
      each->trainable.average()->swap();
    }
    EXPECT_TRUE(run.state().equal(plain.state())) << name_of(level);
  }
}

TEST(Offload, ClippingAndTheConsistencyLossSeeTheWholeGradient) {
  const OffloadCase given{wide_spec(), {.epsilon = 1, .global_clipnorm = 0.1}, at::kFloat, {.consistency = 5}};
  OffloadedRun plain(given, kNone);
  OffloadedRun run(given, kGradients);
  const Tensor start = plain.trainable.model().parameters().weights().clone();
  const double norm = plain.update().gradient_norm;
  ASSERT_GT(norm, 1);
  EXPECT_NEAR(run.update().gradient_norm, norm, 1e-5 * norm);
  EXPECT_LT(relative_error(run.trainable.model().parameters().weights().sub(start),
                           plain.trainable.model().parameters().weights().sub(start)),
            1e-3);
}

TEST(Offload, AnOverflowInAGradientOnTheHostSkipsTheStep) {
  for (const bool muon : {false, true}) {
    const OffloadCase given{wide_spec(), {.muon = muon, .moving_average_decay = 0.9}};
    OffloadedRun plain(given, kNone);
    OffloadedRun run(given, kGradients);
    run.trainable.accumulate(random_batch(5, 9, 1), 1, {.loss_scale = 1e25}, Retention::kUsual);
    run.trainable.model().parameters().gradients().zero_();  // Those that stayed on the device.
    EXPECT_TRUE(run.trainable.step(0.01, {}).overflowed);
    EXPECT_TRUE(run.state().equal(plain.state()));
    EXPECT_EQ(run.update().loss_sum, plain.update().loss_sum);
    EXPECT_TRUE(run.state().equal(plain.state()));
  }
}

TEST(Offload, AFailedAllocationLeavesNothingInTheHostsSums) {
  OffloadedRun plain({wide_spec()}, kNone);
  OffloadedRun run({wide_spec()}, kGradients);
  int allocations = 0;
  cpu_arena().set_failure_hook([&] { return ++allocations < 0; });
  run.accumulate(1);
  cpu_arena().set_failure_hook({});
  for (int failing = 1; failing <= allocations; failing += 7) {
    run.accumulate(1);
    cpu_arena().set_failure_hook([left = failing]() mutable { return --left == 0; });
    EXPECT_FALSE(fits_in_memory([&] { run.accumulate(1); }));
    cpu_arena().set_failure_hook({});
    run.trainable.discard();
    run.update();
    plain.update();
  }
  EXPECT_TRUE(run.state().equal(plain.state()));
}

TEST(Offload, AWeightThatIsNoNumberIsFoundWhereverItLies) {
  for (const NumberFormat format : {NumberFormat::kFloat32, NumberFormat::kBfloat16}) {
    for (const Offload level : {kNone, kOptimizer, kGradients}) {
      OffloadedRun run({wide_spec(), {.storage = {format}}}, level);
      EXPECT_TRUE(run.trainable.has_finite_weights());
      run.trainable.model().parameters().at("decoder/layers/1/ffn/output/weight").flat[77].fill_(INFINITY);
      EXPECT_FALSE(run.trainable.has_finite_weights());
      run.trainable.leave_stage();  // As when the next stage doesn't fit, and the run is saved.
      EXPECT_FALSE(run.trainable.has_finite_weights());
    }
  }
}

TEST(Offload, TheLayoutCountsWhatIsAllocated) {
  for (const Offload level : {kNone, kOptimizer, kGradients}) {
    const OffloadCase given{model_from_yaml("{num_units: 252, ffn_inner_dim: 2000}", test_model_spec()),
                            {.muon = true, .moving_average_decay = 0.9}};
    const int64_t before = cpu_arena().stats().live_bytes;
    const OffloadedRun run(given, level);
    const RestingMemory counted = run.trainable.resting();
    EXPECT_NEAR(static_cast<double>(counted.on_device() + counted.host) /
                    static_cast<double>(cpu_arena().stats().live_bytes - before),
                1, 0.015);
  }
}

}  // namespace
}  // namespace nmt
