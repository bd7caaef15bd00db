#include "support/toy_runs.h"
#include "train/disk_space.h"

namespace nmt {
namespace {

using testing::HasSubstr;

struct StorageMethod {
  std::string name;
  Settings settings;
};

const Settings kEightBytes = {"train={master_weights: bfloat16, optimizer_state: 8bit}"};
const Settings kLoraOnInt8 = {"model.lora={rank: 4, dropout: 0.1, new_tokens: 5}", "train.frozen_weights=int8"};

class Storage : public ToyRuns {
 protected:
  Storage() {
    train("base", {"train.max_step=3"});
    options.checkpoint_path = folder("base");
  }

  std::vector<Path> frozen_files(const std::string& run) const {
    std::vector<Path> files(std::filesystem::directory_iterator(folder(run)), {});
    std::erase_if(files, [](const Path& file) { return !file.filename().string().starts_with("frozen-"); });
    return files;
  }

  std::string refusal(const std::string& run, const Settings& settings) const {
    try {
      train(run, settings);
    } catch (const UserError& error) {
      return error.what();
    }
    return "";
  }
};

class Methods : public Storage, public testing::WithParamInterface<StorageMethod> {};

INSTANTIATE_TEST_SUITE_P(
    Storage, Methods,
    testing::Values(StorageMethod{"EightBytes", kEightBytes},
                    StorageMethod{"EightBytesWithMuon", kEightBytes + Settings{"params.optimizer=Muon"}},
                    StorageMethod{"AveragedMoments", {"train={optimizer_state: 8bit, moving_average_decay: 0.9}"}},
                    StorageMethod{"LoraOnInt8", kLoraOnInt8 + Settings{"train.moving_average_decay=0.9"}},
                    StorageMethod{
                        "FrozenIn16Bits",
                        {"train={frozen_weights: 16bit, stages: [{step: 0, freeze_layers: [encoder, embeddings]}, "
                         "{step: 5, freeze_layers: [encoder]}]}"}}),
    [](const auto& method) { return method.param.name; });

TEST_P(Methods, AResumedRunEqualsAnUnbrokenOneBitForBit) {
  for (const std::string precision : {"float32", "float16", "bfloat16"}) {
    const Settings recipe = GetParam().settings + Settings{"train.precision=" + precision};
    train_with_eval(precision, recipe);
    for (const char* end : {"train.max_step=4", "train.max_step=7", "train.max_step=10"})
      train_with_eval("resumed " + precision, recipe + Settings{end});
    for (const char* file : {kWeightsFile, kOptimizerFile, kStorageFile})
      EXPECT_TRUE(saved("resumed " + precision, file) == saved(precision, file)) << precision << file;
    const auto losses = series<double>(precision, "eval", "loss");
    EXPECT_EQ(series<double>("resumed " + precision, "eval", "loss").back(), losses.back());
    EXPECT_LT(losses.back(), losses.front());
  }
}

TEST_P(Methods, AnySplitAndAnyReplayGiveOneLossCurveAndOnlyThePassesAllocate) {
  train("whole", GetParam().settings);
  train("split", GetParam().settings + Settings{"train={batch_size: 70, recompute: true}"});
  std::string phase;
  int64_t step = 0;
  int64_t failed_step = 0;
  std::map<std::string, int64_t> allocations;
  cpu_arena().set_failure_hook([&] {
    return ++allocations[phase] % 37 == 0 && phase == "backward" && std::exchange(failed_step, step) != step;
  });
  train("replayed", GetParam().settings, [&](int64_t now, std::string_view name) {
    step = now;
    phase = name;
  });
  cpu_arena().set_failure_hook({});
  EXPECT_EQ(series("replayed", "oom", "step").size(), 10);
  EXPECT_EQ(allocations["optimizer"] + allocations["save"], 0);
  for (const char* run : {"split", "replayed"}) expect_same_training(run, "whole");
}

TEST_P(Methods, EvalGivesTheRunsLossHoweverLittleMemoryItHas) {
  train_with_eval("run", GetParam().settings);
  options.checkpoint_path.clear();
  for (const char* limit : {"train.memory_limit=100MiB", "train.memory_limit=600KiB"}) {
    const Json result = Json::parse(run_eval(config("run", GetParam().settings + Settings{limit}), options));
    EXPECT_NEAR(result["loss"], series<double>("run", "eval", "loss").back(), 1e-5) << limit;
  }
}

TEST_F(Storage, ARunGoesOnWithOtherTypes) {
  train("exact", {"train.max_step=12"});
  train("changing", {"train.max_step=3"});
  train("changing", kEightBytes + Settings{"train.max_step=6"});
  EXPECT_LT(saved("changing", kOptimizerFile).size(), saved("exact", kOptimizerFile).size() / 2);
  train("changing", {"train.max_step=12"});
  EXPECT_EQ(saved("changing", kOptimizerFile).size(), saved("exact", kOptimizerFile).size());
  EXPECT_LT(relative_error(weights("changing").sub(weights("base")), weights("exact").sub(weights("base"))), 0.15);
}

TEST_F(Storage, FrozenWeightsAreWrittenOnceAndChecked) {
  const Settings recipe = {"params.freeze_layers=[encoder, decoder/layers]",
                           "train={frozen_weights: int8, save_checkpoints_steps: 2}"};
  train("run", recipe + Settings{"train.max_step=4"});
  ASSERT_EQ(frozen_files("run").size(), 1);
  const Path file = frozen_files("run").front();
  const auto written = last_write_time(file);
  train("run", recipe);
  EXPECT_EQ(last_write_time(file), written);
  EXPECT_LT(saved("run").size() + file_size(file), saved("base").size() / 2);
  EXPECT_LT(relative_error(weights("run", "encoder"), weights("base", "encoder")), 0.005);

  const std::string bytes = read_file(file);
  write_file(file, bytes.substr(0, bytes.size() - 1) + "?");
  EXPECT_THAT(refusal("run", recipe), HasSubstr("fails its checksum"));
  remove(file);
  EXPECT_THAT(refusal("run", recipe), HasSubstr("which is missing"));
  write_file(file, bytes);

  const Tensor rounded = weights("run", "encoder");
  train("run", {"params.freeze_layers=[encoder]", "train.max_step=11"});
  EXPECT_TRUE(weights("run", "encoder").equal(rounded));
  EXPECT_TRUE(open_checkpoint(folder("run")).frozen_file.empty());
}

TEST_F(Storage, LoraStartsAsItsBaseAndLeavesItAlone) {
  train_with_eval("full", {"train.max_step=1"});
  train_with_eval("lora", {"model.lora={rank: 2, new_tokens: [3, 9]}"});
  EXPECT_NEAR(series<double>("lora", "eval", "loss").front(), series<double>("full", "eval", "loss").front(), 1e-6);
  for (const char* name : {"embeddings/target/weight", "decoder/layers/1/ffn/input/weight", "decoder/layer_norm"})
    EXPECT_TRUE(weights("lora", name).equal(weights("base", name))) << name;
  const Tensor table = weights("base", "embeddings/target/weight").view({-1, 32});
  EXPECT_THAT(relative_error(weights("lora", "embeddings/target/lora_rows").view({9, 32}), table.slice(0, -10, -1)),
              testing::AllOf(testing::Gt(0.001), testing::Lt(0.1)));
}

TEST_F(Storage, WhatCannotWorkIsRefusedWithItsRemedy) {
  EXPECT_THAT(refusal("a", {"train.frozen_weights=int8"}), HasSubstr("no matrix is frozen"));
  EXPECT_THAT(refusal("b", kEightBytes + Settings{"train.moving_average_decay=0.9"}),
              HasSubstr("average_last_checkpoints"));
  EXPECT_THAT(refusal("c", {"model.lora.targets=[q_proj]"}), HasSubstr("query, key, value"));
  train("lora", kLoraOnInt8 + Settings{"train.max_step=1"});
  EXPECT_THAT(refusal("lora", {"model.lora.rank=8"}), HasSubstr("export --format checkpoint"));
  options.checkpoint_path.clear();
  EXPECT_THAT(refusal("base", kLoraOnInt8), HasSubstr("Choose a new model_dir"));
  EXPECT_THAT(refusal("d", kLoraOnInt8), HasSubstr("--checkpoint_path"));
}

TEST_F(Storage, EachSettingThatARefusalOffersFits) {
  const Settings wide = {"model={num_units: 128, ffn_inner_dim: 512}", "train.max_step=1"};
  options.checkpoint_path.clear();
  train("wide", wide);
  options.checkpoint_path = folder("wide");
  const Settings tight = wide + Settings{"train={batch_size: 0, memory_limit: 9MiB}"};
  std::istringstream lines(refusal("tight", tight));
  std::vector<Settings> offers;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find(" needs ")));
    if (line.starts_with("- --set "))
      offers.emplace_back(std::next(std::istream_iterator<std::string>(words), 2),
                          std::istream_iterator<std::string>());
  }
  ASSERT_EQ(offers.size(), 3);
  for (const Settings& offer : offers) EXPECT_EQ(refusal(offer.back(), tight + offer), "") << offer.back();
}

TEST_F(Storage, ADiskWithoutRoomForOneCheckpointIsRefused) {
  const CheckpointSizes sizes{.each = 2 * kGiB, .frozen = 3 * kGiB};
  EXPECT_THROW(check_disk_space(config("run"), false, sizes, 0, 4 * kGiB), UserError);
  const auto warning = [&](const Settings& settings) {
    testing::internal::CaptureStderr();
    check_disk_space(config("run", settings), false, sizes, 0, 10 * kGiB);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(warning({}), "");
  EXPECT_THAT(warning({"train.save_checkpoints_steps=1"}), HasSubstr("may need 21.00 GiB more"));
}

}  // namespace
}  // namespace nmt
