#include "init/recipe.h"

#include "base/error.h"
#include "base/units.h"
#include "init/config_text.h"
#include "support/scratch.h"

namespace nmt {
namespace {

const Machine kCpu{"cpu", false, 16 * kGiB};
const Machine kSmallGpu{"a GPU", true, 5 * kGiB};
const Machine kLargeGpu{"a GPU", true, 23 * kGiB};

CorpusFacts facts(int64_t pairs, const std::string& source = "A dog runs along the beach.",
                  const std::string& target = "Ein Hund läuft am Strand entlang.") {
  const std::vector<TextPair> sample = {{source, target}};
  return {pairs, survey_text(sample, &TextPair::source), survey_text(sample, &TextPair::target)};
}

NewModel model_for(const CorpusFacts& corpus, const Machine& machine) {
  return recipe_from_nothing(corpus, machine).model.value_or(NewModel{});
}

TEST(Survey, AScriptWhoseSentencesHaveNoCapitalsIsNotLowercased) {
  const CorpusFacts corpus = facts(1, "a dog runs.", "ძაღლი გარბის.");
  EXPECT_TRUE(corpus.source.is_lowercased);
  EXPECT_FALSE(corpus.target.is_lowercased);
}

TEST(Recipe, TheModelGrowsWithTheCorpusAsFarAsTheMachineAllows) {
  EXPECT_EQ(model_for(facts(10'000), kLargeGpu).units, 128);
  EXPECT_EQ(model_for(facts(30'000), kCpu).units, 128);
  EXPECT_EQ(model_for(facts(30'000), kLargeGpu).units, 256);
  EXPECT_EQ(model_for(facts(2'000'000), kLargeGpu).units, 512);
  EXPECT_EQ(model_for(facts(50'000'000), kLargeGpu).units, 1024);
  EXPECT_EQ(model_for(facts(50'000'000), kSmallGpu).units, 512);
  EXPECT_EQ(model_for(facts(50'000'000), kCpu).units, 256);
  EXPECT_GT(model_for(facts(30'000), kLargeGpu).dropout, model_for(facts(2'000'000), kLargeGpu).dropout);
}

TEST(Recipe, ScriptsDecideTheVocabularies) {
  EXPECT_EQ(model_for(facts(30'000), kCpu).target_vocabulary, 0);
  for (const char* target :
       {"Собака бежит по пляжу.", "一只狗在海滩上奔跑。", "犬が浜辺を走っています。", "สุนัขวิ่งบนชายหาด"})
    EXPECT_GT(model_for(facts(30'000, "A dog runs.", target), kCpu).target_vocabulary, 0) << target;
}

TEST(Recipe, LongSentencesRaiseTheLimit) {
  std::string long_line;
  for (int word = 0; word < 120; ++word) long_line += "word ";
  EXPECT_EQ(recipe_from_nothing(facts(30'000), kCpu).longest_sentence, 100);
  EXPECT_EQ(recipe_from_nothing(facts(30'000, long_line), kCpu).longest_sentence, 250);
}

TEST(Recipe, EverySizeLoadsAndIsEvaluatedSeveralTimes) {
  const Scratch scratch;
  const Project project{scratch.path() / "a: \"folder\" #ü", {{"en", "no"}}};
  for (int64_t pairs = 90; pairs < 1'000'000'000; pairs *= 3) {
    for (const Recipe& recipe : {recipe_from_nothing(facts(pairs), kCpu), recipe_to_fine_tune(facts(pairs)),
                                 recipe_from_nothing(facts(pairs, "dog", "狗"), kLargeGpu)}) {
      const Config config =
          load_config({.files = {scratch.write(project.folder / "config.yml", config_text(project, recipe))}});
      EXPECT_EQ(config.data.train_files.at(0).target, project.folder / "train.no");
      EXPECT_EQ(config.data.reading.target_language, "no");
      EXPECT_EQ(config.batching.batch.size, 0);
      EXPECT_GE(config.train.max_epochs.value_or(0) / config.eval.interval.amount, 3) << pairs;
    }
  }
}

// A machine that does `flops` a second, at six for each weight and token.
SpeedFunction speed_at(double flops) {
  return [flops](const Recipe& recipe) {
    const NewModel model = recipe.model.value_or(NewModel{});
    return TrainingSpeed{6.0 * 28 * model.layers * model.units * model.units / flops, 0.01};
  };
}

TEST(Recipe, MoreTimeBuysALargerModelAndLargerUpdates) {
  const auto plan = [](double seconds) { return recipe_for_time(facts(3'000'000), kCpu, seconds, speed_at(1e11)); };
  const Recipe hurried = plan(600), patient = plan(100 * 86'400);
  EXPECT_EQ(hurried.model.value_or(NewModel{}).units, 128);
  EXPECT_EQ(patient.model.value_or(NewModel{}).units, 512);
  EXPECT_EQ(hurried.model.value_or(NewModel{}).dropout, 0);  // No sentence is read twice.
  EXPECT_GT(patient.model.value_or(NewModel{}).dropout, 0);
  EXPECT_DOUBLE_EQ(patient.learning_rate, 0.00125);
  EXPECT_GT(hurried.learning_rate, 4 * patient.learning_rate);  // For its width, and more for its few updates.
  EXPECT_LT(hurried.momentum, patient.momentum);
  EXPECT_LT(hurried.update_tokens, patient.update_tokens);
  EXPECT_LT(hurried.warmup_steps, patient.warmup_steps);
}

TEST(Recipe, TheRateIsTheMeasuredOneAtFiveHundredUpdates) {
  CorpusFacts corpus = facts(200'000);
  corpus.source.mean_length = 20;
  corpus.may_have_marks = false;
  const auto rate_after = [&](double seconds) {  // A token takes a millisecond, and an update has 1,024.
    return recipe_for_time(corpus, kCpu, seconds, [](const Recipe&) { return TrainingSpeed{0.001, 0}; }).learning_rate;
  };
  EXPECT_DOUBLE_EQ(rate_after(500), 0.02);
  EXPECT_DOUBLE_EQ(rate_after(60), 0.02);
  EXPECT_NEAR(rate_after(2000), 0.01, 0.001);
}

TEST(Recipe, ASmallCorpusKeepsItsSmallModelAndEndsEarly) {
  const Recipe recipe = recipe_for_time(facts(30'000), kLargeGpu, 86'400, speed_at(1e13));
  EXPECT_EQ(recipe.model.value_or(NewModel{}).units, model_for(facts(30'000), kLargeGpu).units);
  EXPECT_LT(recipe.expected_seconds.value_or(86'400), 3600);
}

TEST(Recipe, AModelThatDoesNotFitIsPassedOver) {
  const auto up_to = [](int units) {
    return [units](const Recipe& recipe) {
      return recipe.model.value_or(NewModel{}).units <= units ? speed_at(1e14)(recipe) : std::nullopt;
    };
  };
  EXPECT_EQ(recipe_for_time(facts(3'000'000), kLargeGpu, 86'400, up_to(256)).model.value_or(NewModel{}).units, 256);
  EXPECT_THROW(recipe_for_time(facts(3'000'000), kLargeGpu, 86'400, up_to(0)), UserError);
}

TEST(Recipe, TheTimeIsThatOfTheTokensAndTheSteps) {
  CorpusFacts corpus = facts(10'000);
  corpus.source.mean_length = 20;
  Recipe recipe{.update_tokens = 1000, .warmup_steps = 100, .epochs = 5};
  const TrainingSpeed speed{0.001, 0.5};
  plan_time(corpus, speed, recipe);
  EXPECT_DOUBLE_EQ(recipe.expected_seconds.value_or(0), 1000 + 500);  // A million tokens, in a thousand updates.
  corpus.validation_pairs = 100;  // Six seconds, after each epoch and for each of five length penalties.
  plan_time(corpus, speed, recipe);
  EXPECT_DOUBLE_EQ(recipe.expected_seconds.value_or(0), 1500 + (5 + 5) * 6);
  corpus.validation_pairs = 0;
  recipe.max_seconds = 150;
  plan_time(corpus, speed, recipe);
  EXPECT_DOUBLE_EQ(recipe.expected_seconds.value_or(0), 150);
  EXPECT_LE(recipe.warmup_steps, 10);  // Of about a hundred updates.
}

TEST(Recipe, FineTuningWithinAnEpochHasNoDropoutAndAHigherRate) {
  CorpusFacts corpus = facts(50'000);
  corpus.source.mean_length = 20;
  const auto config_for = [&](double seconds) {  // An update takes a second, and an epoch 500.
    Recipe recipe{.learning_rate = 0.0005, .most_haste = 2, .update_tokens = 2000, .warmup_steps = 1, .epochs = 5};
    recipe.longest_sentence = 100;
    recipe.max_seconds = seconds;
    hasten_fine_tuning(corpus, {0.0005, 0}, recipe);
    return load_config({.text = config_text({"project", {{"en", "de"}}}, recipe)});
  };
  for (const auto& [seconds, rate, dropout] : {std::tuple{30, 0.001, 0.0}, {400, 0.0005, 0.0}, {900, 0.0005, 0.1}}) {
    const Config config = config_for(seconds);
    EXPECT_DOUBLE_EQ(config.params.schedule.learning_rate.value_or(0), rate) << seconds;
    EXPECT_DOUBLE_EQ(config.model({}).ffn_dropout, dropout) << seconds;
  }
}

TEST(Recipe, FullTrainingOnTheGpuComesBeforeOffloadingAndThatBeforeLora) {
  const auto chosen = [](int64_t exact_offloaded, int64_t in_8_bytes) {
    const std::vector<Method>& all = all_methods();
    Recipe recipe;
    choose_method({{&all[0], kGiB, 0},
                   {&all[0], kGiB, exact_offloaded, Offload::kGradients},
                   {&all[2], kGiB, in_8_bytes},
                   {&all[3], kGiB, 2000}},
                  kSmallGpu, recipe);
    return recipe.method.name;
  };
  EXPECT_EQ(chosen(2000, 600), "8 bytes a weight");
  EXPECT_EQ(chosen(2000, 300), "exact");
  EXPECT_EQ(chosen(300, 300), "LoRA on 16 bits");
}

TEST(Recipe, FineTunesAsTheShippedConfigDoes) {
  const Scratch scratch;
  const std::string text = config_text({scratch.path(), {{"en", "de"}}}, recipe_to_fine_tune(facts(5000)));
  const Config written = load_config({.files = {scratch.write("config.yml", text)}});
  const Config shipped = load_config({.files = {Path(NMT_DOCS) / "../configs/fine-tune.yml"}});
  EXPECT_EQ(written.params.schedule.learning_rate, shipped.params.schedule.learning_rate);
  EXPECT_EQ(written.params.schedule.warmup.amount, shipped.params.schedule.warmup.amount);
  EXPECT_EQ(written.batching.update.value_or(BatchLimit{}).size, shipped.batching.update.value_or(BatchLimit{}).size);
  EXPECT_EQ(written.train.max_epochs, shipped.train.max_epochs);
}

}  // namespace
}  // namespace nmt
