#include "support/command_line.h"

#include "support/scratch.h"

namespace nmt {
namespace {

std::string why_refused(const std::vector<std::string>& arguments) {
  return refusal([&] { parse_words(arguments); });
}

TEST(CommandLine, ARunTypeEndsAListAndOptionsMayFollowIt) {
  const CommandLine command = parse_words({"--set", "a=1", "--config", "a.yml", "b.yml", "train", "--with_eval",
                                           "--config", "c.yml", "--seed", "3", "--set", "b=2"});
  EXPECT_EQ(command.arguments.run_type, "train");
  EXPECT_THAT(command.arguments.sources.files, ElementsAre("a.yml", "b.yml", "c.yml"));
  EXPECT_THAT(command.arguments.sources.assignments, ElementsAre("a=1", "b=2"));
  EXPECT_TRUE(command.arguments.has("with_eval"));
  EXPECT_EQ(command.arguments.run.seed, 3);
}

TEST(CommandLine, AValueMayLookLikeARunType) {
  const CommandLine command = parse_words({"--model_dir", "train", "infer", "--features_file", "-"});
  EXPECT_EQ(command.arguments.run_type, "infer");
  EXPECT_EQ(command.arguments.sources.model_dir, "train");
  EXPECT_EQ(command.arguments.path("features_file"), "-");
}

TEST(CommandLine, ASwitchMayComeBeforeTheRunType) {
  EXPECT_TRUE(parse_words({"--auto_config", "train"}).arguments.sources.auto_config);
  EXPECT_TRUE(parse_words({"train", "--auto_config"}).arguments.sources.auto_config);
}

TEST(CommandLine, MistakesGetARemedy) {
  EXPECT_THAT(why_refused({"--config", "a.yml", "trian"}), HasSubstr("Did you mean 'train'"));
  EXPECT_THAT(why_refused({"train", "--with_evl"}), HasSubstr("Did you mean --with_eval?"));
  EXPECT_THAT(why_refused({"train", "extra"}), HasSubstr("'extra' belongs to no option"));
  EXPECT_THAT(why_refused({"translate", "--features_file", "a"}), HasSubstr("is called infer"));
  EXPECT_THAT(why_refused({"--"}), HasSubstr("no run type"));
  EXPECT_THAT(why_refused({"infer"}), HasSubstr("--features_file"));
  EXPECT_THAT(why_refused({"autotune", "--memory", "11GiB"}), HasSubstr("--predict"));
  EXPECT_THAT(why_refused({"export"}), HasSubstr("--output_dir"));
  EXPECT_THAT(why_refused({"train", "--seed", "x"}), HasSubstr("--seed"));
}

TEST(CommandLine, WorkersSettleTheDevice) {
  EXPECT_EQ(parse_words({"train", "--num_gpus", "2"}).arguments.run.device.name, "cuda");
  EXPECT_EQ(parse_words({"train", "--num_workers", "2"}).arguments.run.device.name, "cpu");
  EXPECT_THAT(why_refused({"train", "--num_gpus", "2", "--num_workers", "2"}), HasSubstr("only one"));
  EXPECT_THAT(why_refused({"train", "--num_gpus", "2", "--device", "cuda:1"}), HasSubstr("CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(why_refused({"train", "--num_workers", "2", "--device", "cuda"}), HasSubstr("--num_gpus"));
  EXPECT_THAT(why_refused({"train", "--num_workers", "0"}), HasSubstr("from 1"));
}

TEST(CommandLine, HelpHasAnExample) {
  EXPECT_THAT(parse_words({"infer", "--help"}).help, HasSubstr("infer --features_file test.en"));
}

}  // namespace
}  // namespace nmt
