#include <csignal>
#include <numeric>

#include "support/toy_runs.h"

namespace nmt {
namespace {

using Training = ToyRuns;

struct Crash : std::exception {};

PhaseObserver at(int64_t wanted_step, const std::string& wanted_phase, const std::function<void()>& action) {
  return [=](int64_t step, std::string_view phase) {
    if (step == wanted_step && phase == wanted_phase) action();
  };
}

TEST_F(Training, LearnsToReverseSentences) {
  write_pairs("train", 2000, 5);
  write_pairs("valid", 50, 5);
  train_with_eval("run",
                  {"train.max_step=600", "model={num_layers: 1, dropout: 0, attention_dropout: 0, ffn_dropout: 0}",
                   "params={learning_rate: 0.01, decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 50}}"});
  EXPECT_GT(series<double>("run", "eval", "bleu").back(), 90);
  EXPECT_EQ(Json::parse(run_eval(config("run", {"model.num_layers=1"}), options))["bleu"],
            series<double>("run", "eval", "bleu").back());
}

TEST_F(Training, AResumedRunEqualsAnUnbrokenOneBitForBit) {
  const Settings recipe = {"train.batch_size=110",
                           "params={decay_type: NoamDecay, decay_params: {warmup_steps: 5}, learning_rate: 0.1}"};
  train("unbroken", recipe + Settings{"train.max_step=20"});
  train("resumed", recipe + Settings{"train.max_step=7"});
  train("resumed", recipe + Settings{"train.max_step=20"});
  EXPECT_GT(series<double>("unbroken", "train", "epoch").back(), 3);
  EXPECT_TRUE(saved("resumed") == saved("unbroken"));
  EXPECT_TRUE(saved("resumed", kOptimizerFile) == saved("unbroken", kOptimizerFile));
  EXPECT_EQ(series<double>("resumed", "train", "loss"), series<double>("unbroken", "train", "loss"));
}

TEST_F(Training, ACrashInAnyPhaseLeavesNoGapAndNoDoubledEvent) {
  const Settings recipe = {"train={save_checkpoints_steps: 4, save_summary_steps: 3}", "eval.steps=4"};
  train_with_eval("unbroken", recipe);
  for (const std::string phase : {"backward", "save", "evaluation"}) {
    EXPECT_THROW(train_with_eval(phase, recipe, at(8, phase, [] { throw Crash(); })), Crash);
    File(folder(phase) / "metrics.jsonl", File::Mode::kAppend).write(R"({"event":"tra)");
    train_with_eval(phase, recipe);
    EXPECT_TRUE(saved(phase) == saved("unbroken")) << phase;
    expect_same_training(phase, "unbroken");
    EXPECT_THAT(series(phase, "eval", "step"), ElementsAre(4, 8, 10));
  }
}

TEST_F(Training, RandomCrashesOfRandomRecipesChangeNothing) {
  write_pairs("more", 30);
  const std::string at_root = scratch.path().string();
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    RandomStream random(seed);
    Settings recipe = {
        fmt::format("train={{batch_size: {}, save_checkpoints_steps: {}, save_summary_steps: {}, precision: {}}}",
                    60 + random.below(240), 1 + random.below(4), 1 + random.below(4),
                    seed % 3 == 0 ? "float16" : "float32"),
        fmt::format("train.stages=[{{step: {}, freeze_layers: [encoder]}}]", 1 + random.below(8)),
        fmt::format("eval.steps={}", 2 + random.below(5))};
    if (seed % 2 == 0) {
      recipe.push_back(
          fmt::format("data={{train_features_file: [{0}/train.src, {0}/more.src], train_labels_file: "
                      "[{0}/train.tgt, {0}/more.tgt], train_files_weights: [1, 2]}}",
                      at_root));
    }
    const std::string unbroken = fmt::format("unbroken{}", seed);
    const std::string broken = fmt::format("broken{}", seed);
    train_with_eval(unbroken, recipe);
    for (int crash = 0; crash < 4; ++crash) {
      uint64_t phases_left = 1 + random.below(14);
      const auto count_down = [&](int64_t, std::string_view) {
        if (--phases_left == 0) throw Crash();
      };
      EXPECT_THROW(train_with_eval(broken, recipe, count_down), Crash);
    }
    train_with_eval(broken, recipe);
    EXPECT_TRUE(saved(broken) == saved(unbroken) && saved(broken, kOptimizerFile) == saved(unbroken, kOptimizerFile));
    for (const char* kind : {"train", "eval"})
      EXPECT_EQ(series<double>(broken, kind, "loss"), series<double>(unbroken, kind, "loss"));
  }
}

TEST_F(Training, ASinglePassUsesEachPairOnce) {
  train("run", {"train.single_pass=true"});
  const auto pairs = series("run", "train", "pairs");
  EXPECT_EQ(std::accumulate(pairs.begin(), pairs.end(), int64_t{0}), 120);
}

TEST_F(Training, ASignalSavesAndTheRunGoesOnUnchanged) {
  train("unbroken", {"train.batch_size=110"});
  EXPECT_EQ(train("stopped", {"train.batch_size=110"}, at(4, "backward", [] { std::raise(SIGTERM); })), 128 + SIGTERM);
  EXPECT_EQ(open_checkpoint(folder("stopped")).step, 3);
  EXPECT_EQ(train("stopped", {"train.batch_size=110"}), 0);
  EXPECT_TRUE(saved("stopped") == saved("unbroken"));
}

TEST_F(Training, TheSeedDecidesTheRunAndIsRemembered) {
  train("default");
  options.seed = 5;
  train("seeded");
  train("resumed", {"train.max_step=4"});
  options.seed.reset();
  train("resumed");
  EXPECT_FALSE(saved("seeded") == saved("default"));
  EXPECT_TRUE(saved("resumed") == saved("seeded"));
}

TEST_F(Training, UnequalMicroBatchesAndAShortLastUpdateWeighTokensAlike) {
  const Settings recipe = {"train={max_step: null, max_epochs: 1, effective_batch_size: 400}",
                           "params.optimizer_params.global_clipnorm=0.1"};
  train("whole", recipe + Settings{"train.batch_size=400"});
  train("single pairs", recipe + Settings{"train.batch_size=1"});
  expect_same_training("single pairs", "whole");
  EXPECT_LT(series("whole", "train", "target_tokens").back(), 200);
  EXPECT_THAT(series<double>("single pairs", "train", "gradient_norm"),
              testing::Pointwise(testing::DoubleNear(1e-4), series<double>("whole", "train", "gradient_norm")));
}

TEST_F(Training, CountsExamplesAndEpochs) {
  train_with_eval(
      "run", {"train={batch_type: examples, batch_size: 20, effective_batch_size: 50, max_step: null, max_epochs: 2}",
              "eval.steps=1 epoch"});
  EXPECT_THAT(series("run", "train", "pairs"), ElementsAre(50, 50, 20, 50, 50, 20));
  EXPECT_THAT(series("run", "train", "micro_batches"), ElementsAre(3, 3, 1, 3, 3, 1));
  EXPECT_THAT(series("run", "eval", "step"), ElementsAre(3, 6));
}

TEST_F(Training, MaxTimeIsSummedOverStarts) {
  train("run", {"train.max_step=2"});
  const Checkpoint checkpoint = open_checkpoint(folder("run"));
  TrainState state = state_from_json_text(checkpoint.training_state, checkpoint.folder);
  EXPECT_GT(std::exchange(state.seconds, 3600), 0);
  replace_training_state(checkpoint.folder, to_json_text(state));
  train("run", {"train.max_time=1h"});
  EXPECT_EQ(open_checkpoint(folder("run")).step, 2);
  train("run", {"train.max_time=2h"});
  EXPECT_EQ(open_checkpoint(folder("run")).step, 10);
}

TEST_F(Training, KeepsTheBestCheckpointAndStopsEarlyAcrossARestart) {
  // With a rate of 0 every evaluation ties, so the first is the best.
  const Settings recipe = {"params.learning_rate=0", "train.keep_checkpoint_max=1",
                           "eval={steps: 1, early_stopping: {steps: 3}}"};
  train_with_eval("run", recipe + Settings{"train.max_step=2"});
  train_with_eval("run", recipe);
  EXPECT_THAT(series("run", "eval", "step"), ElementsAre(1, 2, 3, 4));
  for (const int64_t step : {1, 2, 3, 4})
    EXPECT_EQ(exists(checkpoint_folder(folder("run"), step)), step == 1 || step == 4) << step;
}

TEST_F(Training, MuonAndTheAverageResumeExactlyAndTheAverageIsWhatIsScored) {
  const Settings recipe = {"params={optimizer: Muon, optimizer_params: {weight_decay: 0.1}}",
                           "train={moving_average_decay: 0.9, precision: bfloat16}", "eval.steps=4"};
  train_with_eval("unbroken", recipe);
  train("resumed", recipe + Settings{"train.max_step=3"});
  train("resumed", recipe);
  for (const char* file : {kWeightsFile, kOptimizerFile, kAverageFile})
    EXPECT_TRUE(saved("resumed", file) == saved("unbroken", file)) << file;
  const double scored = series<double>("unbroken", "eval", "loss").back();
  EXPECT_EQ(Json::parse(run_eval(config("resumed", recipe), options))["loss"], scored);
  train_with_eval("plain", recipe + Settings{"train.moving_average_decay=null"});
  EXPECT_TRUE(saved("plain") == saved("unbroken"));
  EXPECT_NE(series<double>("plain", "eval", "loss").back(), scored);
  EXPECT_EQ(train("resumed", {"train.max_step=12"}), 0) << "with Adam, and no average";
  EXPECT_FALSE(exists(checkpoint_folder(folder("resumed"), 12) / kAverageFile));
}

TEST_F(Training, ADivergedRunStopsAndSavesNothingBad) {
  train("run", {"train.max_step=2"});
  EXPECT_THAT(refusal<RunError>([&] { train("run", {"params.learning_rate=1e15", "train.save_checkpoints_steps=4"}); }),
              HasSubstr("params.learning_rate"));
  EXPECT_EQ(open_checkpoint(folder("run")).step, 2);
}

TEST_F(Training, ACheckpointRefusesAnotherShapeButNeedsNoneRepeated) {
  train("run", {"train.max_step=1"});
  EXPECT_THAT(refusal([&] { train("run", {"model.num_layers=3"}); }), HasSubstr("model.num_layers"));
  train("run",
        {"model={num_layers: null, num_units: null}", "data={source_vocabulary: null, target_vocabulary: null}"});
  EXPECT_EQ(open_checkpoint(folder("run")).step, 10);
}

TEST_F(Training, OpenNmtsPathsFreezeJustThosePartsAndResumeExactly) {
  const Settings frozen = {"params.freeze_layers=[examples_inputter/features_inputter, decoder/layers/0/attention/0]"};
  train("start", {"params.learning_rate=0", "train.max_step=1"});
  train("run", frozen);
  for (const std::string part : {"embeddings/source", "embeddings/target", "decoder/layers/0/attention",
                                 "decoder/layers/0/self_attention", "decoder/layers/0/ffn"}) {
    const bool is_frozen = part == "embeddings/source" || part == "decoder/layers/0/attention";
    EXPECT_EQ(weights("run", part).equal(weights("start", part)), is_frozen) << part;
  }
  train("resumed", frozen + Settings{"train.max_step=4"});
  train("resumed", frozen);
  EXPECT_TRUE(saved("resumed") == saved("run") && saved("resumed", kOptimizerFile) == saved("run", kOptimizerFile));
}

TEST_F(Training, AFrozenPartHasNoDropout) {
  const auto first_loss = [&](const std::string& run, const Settings& settings) {
    train(run, Settings{"train.max_step=1", "model={dropout: 0, attention_dropout: 0, ffn_dropout: 0}"} + settings);
    return series<double>(run, "train", "loss").front();
  };
  const double plain = first_loss("plain", {});
  const Settings dropout = {"model={dropout: 0.5, attention_dropout: 0.5, ffn_dropout: 0.5}"};
  EXPECT_EQ(first_loss("frozen", dropout + Settings{"params.freeze_layers=[encoder, decoder]"}), plain);
  EXPECT_NE(first_loss("half", dropout + Settings{"params.freeze_layers=[encoder]"}), plain);
}

TEST_F(Training, FreezingATiedOutputLayerSaysWhatItFroze) {
  testing::internal::CaptureStderr();
  train("run", {"model.share_embeddings=target", "params.freeze_layers=decoder/output_layer"});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("tied to embeddings/target, so only its bias is frozen"));
}

TEST_F(Training, ASecondTrainerIsKeptOut) {
  std::string message;
  train("run", {}, at(1, "forward", [&] { message = refusal([&] { train("run"); }); }));
  EXPECT_THAT(message, HasSubstr("another nmt-train"));
}

}  // namespace
}  // namespace nmt
