#include "support/toy_runs.h"

namespace nmt {
namespace {

using Autotune = ToyRuns;

// The model rests in about 0.8 MiB, and a token takes about 7 KB.
Settings searched(const std::string& limit = "2MiB") {
  return {"train={batch_size: 0, recompute: false}", "train.memory_limit=" + limit};
}

Settings two_stages() {
  return {"train.stages=[{step: 0, freeze_layers: [embeddings, encoder]}, {step: 5, freeze_layers: []}]",
          "train.effective_batch_size=600"};
}

TEST_F(Autotune, TheSearchLeavesNoTrace) {
  std::vector<int64_t> live_bytes;
  const auto observe = [&](int64_t step, std::string_view phase) {
    if (step == 1 && phase == "optimizer") live_bytes.push_back(cpu_arena().stats().live_bytes);
  };
  train_with_eval("searched", searched(), observe);
  const int64_t size = series("searched", "autotune", "batch_size").at(0);
  ASSERT_LT(size, 300);
  train_with_eval("by hand", {fmt::format("train.batch_size={}", size)}, observe);
  EXPECT_EQ(live_bytes.at(0), live_bytes.at(1));
  EXPECT_TRUE(saved("searched") == saved("by hand"));
  EXPECT_TRUE(saved("searched", kOptimizerFile) == saved("by hand", kOptimizerFile));
  EXPECT_EQ(series<double>("searched", "eval", "loss"), series<double>("by hand", "eval", "loss"));
}

TEST_F(Autotune, OneLongPairAmongShortOnesCausesNoReplay) {
  std::string line;
  for (int word = 0; word < 100; ++word) line += "w5 ";
  for (const char* file : {"train.src", "train.tgt"})
    File(scratch.path() / file, File::Mode::kAppend).write(line + "\n");
  train("run", searched() + Settings{"train={max_step: null, max_epochs: 3}"});
  EXPECT_THAT(series<std::string>("run", "autotune", "bound"), ElementsAre("memory"));
  EXPECT_TRUE(series("run", "oom", "step").empty());
}

TEST_F(Autotune, SaysWhenMemoryWasNotTheBound) {
  const auto outcome = [&](const Settings& settings) {
    const Json event = autotune(searched("1GiB") + settings);
    EXPECT_EQ(event["batch_size"], event["largest"]);
    return event["bound"].get<std::string>() + " " + event["batch_size"].dump();
  };
  EXPECT_EQ(outcome({}), "effective_batch_size 300");
  EXPECT_EQ(outcome({"train.batch_size_autotune_max=77"}), "batch_size_autotune_max 77");
  EXPECT_EQ(outcome({"train.batch_type=examples"}), "corpus 120");
}

TEST_F(Autotune, ARestartReusesTheResultUntilASettingChanges) {
  train("run", searched() + Settings{"train.max_step=2"});
  train("run", searched() + Settings{"train.max_step=4"});
  train("run", searched("1.5MiB") + Settings{"train.max_step=6"});
  EXPECT_THAT(series("run", "autotune", "step"), ElementsAre(1, 5));
  const auto sizes = series("run", "autotune", "batch_size");
  EXPECT_LT(sizes.at(1), sizes.at(0));
}

TEST_F(Autotune, RecomputationIsChosenOnlyForABatchThatIsTooSmall) {
  const Json tight = autotune(searched() + Settings{"train={recompute: auto, effective_batch_size: 800}"});
  EXPECT_TRUE(tight["recompute"]);
  EXPECT_GT(tight["largest"], autotune(searched())["largest"]);
  const Json roomier = autotune(searched("4MiB") + Settings{"train={recompute: auto, effective_batch_size: 800}"});
  EXPECT_EQ(roomier["bound"], "memory");
  EXPECT_FALSE(roomier["recompute"]);
}

TEST_F(Autotune, ThePredictionIsCloseToTheSearch) {
  const Settings settings = searched("5MiB") + Settings{"train.effective_batch_size=900"};
  const Json predicted = Json::parse(run_autotune_prediction(config("predicted", settings), options));
  const Json real = autotune(settings);
  EXPECT_TRUE(predicted["estimate"]);
  EXPECT_NEAR(predicted["largest"].get<double>() / real["largest"].get<double>(), 1, 0.1);
  EXPECT_NEAR(predicted["static_bytes"].get<double>(), real["static_bytes"].get<double>(), 1024);
}

TEST_F(Autotune, FewTrialsSufficeWhateverTheShapeOfThePeak) {
  write_pairs("train", 1500);
  for (const char* model :
       {"model.ffn_inner_dim=32", "model={ffn_inner_dim: 256, ffn_activation: gelu, pre_norm: false}"}) {
    for (const char* recompute : {"train.recompute=false", "train.recompute=true"}) {
      for (const char* limit : {"2MiB", "3MiB", "12MiB"}) {
        const Json event = autotune(searched(limit) + Settings{model, recompute, "train.effective_batch_size=9000"});
        EXPECT_LE(event["trials"], 8) << event;
        EXPECT_EQ(event["bound"], "memory");
      }
    }
  }
}

TEST_F(Autotune, WithANullUpdateSizeTheRateChangesOnlyOnRequest) {
  const Settings settings = searched() + Settings{"train={effective_batch_size: null, max_step: 2}"};
  train("plain", settings);
  train("scaled", settings + Settings{"train.batch_size_autotune_scale_lr=100"});
  EXPECT_THAT(series("plain", "train", "micro_batches"), ElementsAre(1, 1));
  EXPECT_EQ(series<double>("plain", "train", "learning_rate").at(0), 0.002);
  EXPECT_DOUBLE_EQ(series<double>("scaled", "train", "learning_rate").at(0),
                   0.002 * series<double>("scaled", "autotune", "batch_size").at(0) / 100);
}

TEST_F(Autotune, WhatCannotFitIsExplainedBeforeTraining) {
  for (const char* limit : {"100KiB", "500KiB", "810KiB"}) {
    for (const char* batch : {"train.batch_size=0", "train.batch_size=300"}) {
      EXPECT_THAT(refusal([&] { train("run", searched(limit) + Settings{batch}); }),
                  AllOf(HasSubstr("longest pair (12 source and 13 target tokens)"), HasSubstr("optimizer 3"),
                        HasSubstr("train.memory_limit")));
    }
  }
  EXPECT_THAT(refusal([&] { train("run", searched() + Settings{"train.batch_size_autotune_min=290"}); }),
              HasSubstr("batch_size_autotune_min"));
}

TEST_F(Autotune, EveryStageIsCheckedAtTheStart) {
  EXPECT_THAT(refusal([&] { train("run", searched("760KiB") + two_stages()); }), HasSubstr("in stage 2"));
  EXPECT_THAT(refusal([&] { train("run", {"train.stages=[{step: 9, freeze_layers: encodr}]"}); }),
              HasSubstr("Did you mean encoder?"));
  EXPECT_THAT(refusal([&] { train("run", {"params.freeze_layers=[embeddings, encoder, decoder]"}); }),
              HasSubstr("nothing to train"));
  EXPECT_FALSE(latest_checkpoint(folder("run"), CheckpointUse::kTrain));
}

TEST_F(Autotune, AFrozenStageGetsALargerBatchAndResumesOnEitherSide) {
  train("unbroken", searched() + two_stages());
  const auto sizes = series("unbroken", "autotune", "batch_size");
  ASSERT_EQ(sizes.size(), 2);
  EXPECT_GT(sizes[0], sizes[1] * 3 / 2);
  train("roomy", two_stages());
  expect_same_training("unbroken", "roomy");
  train("untrained", {"params.learning_rate=0", "train.max_step=1"});
  for (const int stop : {3, 5, 7}) {
    const std::string run = std::to_string(stop);
    train(run, searched() + two_stages() + Settings{"train.max_step=" + run});
    EXPECT_EQ(weights(run, "e").equal(weights("untrained", "e")), stop <= 5) << "the embeddings and the encoder";
    train(run, searched() + two_stages());
    EXPECT_TRUE(saved(run) == saved("unbroken")) << stop;
    EXPECT_EQ(series(run, "autotune", "batch_size"), sizes);
  }
}

}  // namespace
}  // namespace nmt
