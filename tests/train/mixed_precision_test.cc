#include "support/toy_runs.h"
#include "train/trainer.h"

namespace nmt {
namespace {

const Settings kFloat16 = {"train.precision=float16"};

class MixedPrecision : public ToyRuns {
 protected:
  // Calls `fault` just before each optimizer step.
  void train_with_fault(const std::string& run, const Settings& settings,
                        const std::function<void(int64_t, const Parameters&)>& fault) const {
    const Config configured = config(run, settings);
    const Device device(options.device);
    const TrainingInputs inputs = prepare_training(configured, options, 1);
    const ProcessGroup alone;
    TrainingSetup setup{configured, options, device, inputs, alone};
    Trainer trainer(setup);
    setup.observer = [&](int64_t step, std::string_view phase) {
      if (phase == "optimizer") fault(step, trainer.trainable().model().parameters());
    };
    trainer.run();
  }

  static auto overflow_from(int64_t first, int64_t last = INT64_MAX, double value = INFINITY) {
    return [=](int64_t step, const Parameters& parameters) {
      if (step >= first && step <= last) parameters.gradients().narrow(0, 100, 50).fill_(value);
    };
  }
};

TEST_F(MixedPrecision, FollowsFloat32AndSkipsNoEarlyUpdate) {
  train_with_eval("float32", {"train.max_step=40"});
  for (const std::string precision : {"float16", "bfloat16"}) {
    train_with_eval(precision, {"train.max_step=40", "train.precision=" + precision});
    EXPECT_THAT(series(precision, "train", "skipped_updates"), testing::Each(0));
    EXPECT_NEAR(series<double>(precision, "train", "gradient_norm").at(0) /
                    series<double>("float32", "train", "gradient_norm").at(0),
                1, 0.02);
    EXPECT_NEAR(series<double>(precision, "eval", "loss").at(0) / series<double>("float32", "eval", "loss").at(0), 1,
                0.01);
    EXPECT_LT(series(precision, "train", "peak_bytes").at(0), series("float32", "train", "peak_bytes").at(0));
    EXPECT_EQ(saved(precision).size(), saved("float32").size()) << "padding must not be saved";
  }
}

TEST_F(MixedPrecision, OneOverflowCountsAsAStepAndTouchesNothing) {
  train("before", kFloat16 + Settings{"train.max_step=3"});
  train_with_fault("run", kFloat16 + Settings{"train.max_step=4"}, overflow_from(4));
  EXPECT_EQ(open_checkpoint(folder("run")).step, 4);
  EXPECT_TRUE(saved("run") == saved("before"));
  EXPECT_TRUE(saved("run", kOptimizerFile) == saved("before", kOptimizerFile));
  EXPECT_THAT(Json::parse(open_checkpoint(folder("run")).training_state)["optimizer_steps"], testing::Each(3));
  EXPECT_THAT(series("run", "overflow", "new_loss_scale"), ElementsAre(8));

  train("run", kFloat16);
  train_with_fault("unbroken", kFloat16, overflow_from(4, 4));
  EXPECT_THAT(series("run", "train", "loss_scale"), ElementsAre(16, 16, 16, 8, 8, 8, 8, 8, 8, 8));
  EXPECT_TRUE(saved("run") == saved("unbroken"));
}

TEST_F(MixedPrecision, ARealOverflowLowersTheScaleUntilTrainingGoesOn) {
  train("run", kFloat16 + Settings{"train.max_step=1"});
  TrainState state = state_from_json_text(open_checkpoint(folder("run")).training_state, {});
  state.loss_scaler.scale = 0x1p20;
  replace_training_state(checkpoint_folder(folder("run"), 1), to_json_text(state));
  train("run", kFloat16 + Settings{"train.max_step=30"});
  EXPECT_EQ(series("run", "overflow", "step").at(0), 2);
  EXPECT_LE(series("run", "train", "loss_scale").back(), LossScaler::kHighest);
  EXPECT_EQ(series("run", "train", "skipped_updates").back(), 0);
}

TEST_F(MixedPrecision, EndlessOverflowStopsAndNamesTheLastGoodCheckpoint) {
  for (const std::string precision : {"float16", "bfloat16", "float32"}) {
    const Settings settings = {"train={max_step: 100, save_checkpoints_steps: 2, keep_checkpoint_max: 2}",
                               "train.precision=" + precision};
    EXPECT_THAT(refusal<RunError>([&] { train_with_fault(precision, settings, overflow_from(6)); }),
                AllOf(HasSubstr(precision == "float16" ? "25 updates in a row" : "5 updates in a row"),
                      HasSubstr("last good checkpoint"), HasSubstr("ckpt-4'")));
    EXPECT_THAT(checkpoint_steps(folder(precision)), ElementsAre(4, 2));
    EXPECT_EQ(train(precision, settings + Settings{"train.max_step=35"}), 0);
  }
}

TEST_F(MixedPrecision, AModelTooLargeForFloat16KeepsItsCheckpoint) {
  train_with_fault("run", {"train.max_step=2"},
                   [](int64_t, const Parameters& parameters) { parameters.weights()[5000].fill_(1e6); });
  EXPECT_THAT(refusal<RunError>([&] { train("run", kFloat16); }),
              AllOf(HasSubstr("train.precision"), HasSubstr("ckpt-2'")));
  EXPECT_EQ(train("run", {"train.precision=bfloat16"}), 0);
  EXPECT_EQ(series("run", "train", "step").size(), 10);
}

TEST_F(MixedPrecision, HugeFiniteGradientsAreClippedOrSkippedButNeverStored) {
  train_with_fault("clipped", {"params.optimizer_params.global_clipnorm=1"}, overflow_from(2, 2, 1e20));
  EXPECT_NEAR(series<double>("clipped", "train", "gradient_norm").at(1) / 1e20, std::sqrt(50), 1e-3);
  EXPECT_TRUE(series("clipped", "overflow", "step").empty());
  train_with_fault("unclipped", {}, overflow_from(2, 2, 1e20));
  EXPECT_THAT(series("unclipped", "overflow", "step"), ElementsAre(2));
}

TEST_F(MixedPrecision, ANanWeightIsNeverSavedAndRotatesNothingAway) {
  for (const int64_t index : {0, 5000}) {  // An embedding that no batch uses, and a weight that all do.
    const std::string run = std::to_string(index);
    const auto spoil = [&](int64_t step, const Parameters& parameters) {
      if (step == 7) parameters.weights()[index].fill_(NAN);
    };
    EXPECT_THAT(refusal<RunError>([&] {
                  train_with_fault(run, {"train={save_checkpoints_steps: 3, keep_checkpoint_max: 2}"}, spoil);
                }),
                AllOf(HasSubstr("no longer a number"), HasSubstr("ckpt-6'")));
    EXPECT_THAT(checkpoint_steps(folder(run)), ElementsAre(6, 3));
    EXPECT_TRUE(weights(run).isfinite().all().item<bool>());
  }
}

TEST_F(MixedPrecision, ACheckpointResumesInAnyPrecision) {
  train("unbroken", {"train.max_step=16"});
  int64_t steps = 0;
  for (const std::string precision : {"float16", "bfloat16", "float32", "float16"})
    train("run", {fmt::format("train={{max_step: {}, precision: {}, batch_size: 0}}", steps += 4, precision)});
  EXPECT_EQ(series("run", "train", "pairs_checksum"), series("unbroken", "train", "pairs_checksum"));
  EXPECT_NEAR(series<double>("run", "train", "loss").back(), series<double>("unbroken", "train", "loss").back(), 0.02);
  EXPECT_EQ(series("run", "autotune", "step").size(), 4) << "each precision has its own search";
}

TEST_F(MixedPrecision, TheSearchedSizeSurvivesLaterSteps) {
  const Settings tight = {"train={batch_size: 0, memory_limit: 1.7MiB, recompute: false, moving_average_decay: 0.9}"};
  train("wide", tight);
  train("narrow", tight + kFloat16);
  EXPECT_GT(series("narrow", "autotune", "batch_size").at(0), series("wide", "autotune", "batch_size").at(0));
  EXPECT_GT(series("narrow", "train", "micro_batches").at(0), 1);
  EXPECT_TRUE(series("narrow", "oom", "step").empty());
}

TEST_F(MixedPrecision, ACrashedGpuStopsTheRunWithoutARetry) {
  const auto crash = [](int64_t step, std::string_view phase) {
    if (step == 5 && phase == "backward") throw c10::AcceleratorError({"", "", 0}, 700, "an illegal memory access");
  };
  EXPECT_THAT(refusal<RunError>([&] { train("run", {"train.save_checkpoints_steps=3"}, crash); }),
              AllOf(HasSubstr("illegal memory access"), HasSubstr("ckpt-3'")));
  EXPECT_TRUE(series("run", "oom", "step").empty());
}

}  // namespace
}  // namespace nmt
