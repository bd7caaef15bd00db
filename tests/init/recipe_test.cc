#include "init/recipe.h"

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

TEST(Recipe, TheModelGrowsWithTheCorpusAsFarAsTheMachineAllows) {
  EXPECT_EQ(model_for(facts(30'000), kLargeGpu).units, 128);
  EXPECT_EQ(model_for(facts(2'000'000), kLargeGpu).units, 512);
  EXPECT_EQ(model_for(facts(50'000'000), kLargeGpu).units, 1024);
  EXPECT_EQ(model_for(facts(50'000'000), kSmallGpu).units, 512);
  EXPECT_EQ(model_for(facts(50'000'000), kCpu).units, 256);
  EXPECT_GT(model_for(facts(30'000), kLargeGpu).dropout, model_for(facts(2'000'000), kLargeGpu).dropout);
}

TEST(Recipe, ScriptsDecideTheVocabulariesAndTheScoring) {
  EXPECT_EQ(model_for(facts(30'000), kCpu).target_vocabulary, 0);
  const std::map<std::string, BleuTokenizer> targets = {{"Собака бежит по пляжу.", BleuTokenizer::k13a},
                                                        {"一只狗在海滩上奔跑。", BleuTokenizer::kZh},
                                                        {"犬が浜辺を走っています。", BleuTokenizer::kChar},
                                                        {"สุนัขวิ่งบนชายหาด", BleuTokenizer::kChar}};
  for (const auto& [target, tokenizer] : targets) {
    const CorpusFacts corpus = facts(30'000, "A dog runs.", target);
    EXPECT_GT(model_for(corpus, kCpu).target_vocabulary, 0) << target;
    EXPECT_EQ(recipe_from_nothing(corpus, kCpu).bleu_tokenizer, tokenizer) << target;
  }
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
      const Config config = load_config({.files = {scratch.write("config.yml", config_text(project, recipe))}});
      EXPECT_EQ(config.data.train_files.at(0).target, project.folder / "train.no");
      EXPECT_EQ(config.data.reading.target_language, "no");
      EXPECT_EQ(config.batching.batch.size, 0);
      EXPECT_GE(config.train.max_epochs.value_or(0) / config.eval.interval.amount, 3) << pairs;
    }
  }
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
