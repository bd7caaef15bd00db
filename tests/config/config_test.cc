#include "base/units.h"
#include "support/scratch.h"

namespace nmt {
namespace {

Config load(const std::string& yaml, bool auto_config = false) {
  const Scratch scratch;
  return load_config({.files = {scratch.write("a.yml", yaml)}, .auto_config = auto_config});
}

std::string why_refused(const std::string& yaml) {
  return refusal([&] { load(yaml).model(); });
}

TEST(Config, LaterLayersWinKeyByKey) {
  const Scratch scratch;
  const Config config =
      load_config({.files = {scratch.write("a.yml", "model_dir: a\ntrain: {max_step: 1, max_epochs: 2, max_time: 1h}"),
                             scratch.write("b.yml", "train: {max_step: 3, max_epochs: 4}\nparams:\n")},
                   .assignments = {"train.max_step=5", "eval.scorers=[BLEU, chrF]"},
                   .model_dir = "b",
                   .auto_config = true});
  EXPECT_EQ(config.model_dir, "b");
  EXPECT_EQ(config.train.max_step, 5);
  EXPECT_EQ(config.train.max_epochs, 4);
  EXPECT_EQ(config.train.max_seconds, 3600);
  EXPECT_THAT(config.eval.scorers, ElementsAre("bleu", "chrf"));
  EXPECT_EQ(config.params.schedule.decay_type, DecayType::kNoam);
  EXPECT_EQ(config.params.optimizer.beta_2, 0.998);
}

TEST(Config, AutoConfigKeepsNoamsRateFromOtherSchedules) {
  EXPECT_EQ(load("", true).params.schedule.learning_rate, 2.0);
  EXPECT_FALSE(load("params: {decay_type: Constant}", true).params.schedule.learning_rate);
}

TEST(Config, UpdateSizeFollowsTheRules) {
  const auto update = [](const std::string& train) {
    const auto limit = load("train: " + train).batching.update;
    return limit ? fmt::format("{} {}", limit->size, unit_name(limit->unit)) : "searched";
  };
  EXPECT_EQ(update("{}"), "25000 tokens");
  EXPECT_EQ(update("{batch_size: 0, batch_type: examples}"), "25000 tokens");
  EXPECT_EQ(update("{batch_size: 64}"), "64 examples");
  EXPECT_EQ(update("{batch_size: 512, batch_type: tokens, effective_batch_size: 4096}"), "4096 tokens");
  EXPECT_EQ(update("{batch_size: 0, effective_batch_size: null}"), "searched");
  EXPECT_FALSE(load("train: {batch_size: 0, effective_batch_size: null}", true).batching.update);
}

TEST(Config, MisspeltKeysGetTheNearestName) {
  EXPECT_THAT(why_refused("train: {bach_size: 1}"), HasSubstr("Did you mean train.batch_size?"));
  EXPECT_THAT(why_refused("trian: {}"), HasSubstr("Did you mean train?"));
  EXPECT_THAT(why_refused("model: {num_unit: 8}"), HasSubstr("model.num_units"));
  EXPECT_THAT(why_refused("data: {subwords: {source: {vocabsize: 8}}}"), HasSubstr("data.subwords.source.vocab_size"));
  EXPECT_THAT(why_refused("train: {stages: [{step: 1, freeze_layer: []}]}"),
              HasSubstr("train.stages[0].freeze_layers"));
}

TEST(Config, OurKeyBeatsAForeignOneAndEitherBeatsAutoConfig) {
  testing::internal::CaptureStderr();
  const Config config =
      load("train: {train_steps: 5, max_step: 6, warmup_steps: 7, valid_steps: 8, seed: 9}\neval:\n", true);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("train.train_steps is overridden by train.max_step"),
                    HasSubstr("train.valid_steps is read as eval.steps")));
  EXPECT_EQ(config.train.max_step, 6);
  EXPECT_EQ(config.params.schedule.warmup.amount, 7);
  EXPECT_EQ(config.eval.interval.amount, 8);
  EXPECT_EQ(config.seed, 9);
  EXPECT_EQ(load_config({.assignments = {"train.seed=9"}, .seed = 3}).seed, 3);
  EXPECT_EQ(load("train: {warmup_steps: 7}").params.schedule.decay_type, DecayType::kConstant);
}

TEST(Config, DataDirGoesBeforeThePathsThatItHas) {
  const Scratch scratch;
  const Path tokenization =
      scratch.write("tok.yml", "{type: SentencePieceTokenizer, params: {model: m, nbest_size: 8}}");
  const Config config =
      load_config({.assignments = {"data={train_features_file: [tok.yml, absent], source_tokenization: tok.yml}",
                                   "data.target_tokenization={mode: none, sp_model_path: tok.yml}"},
                   .model_dir = "run",
                   .run_dir = "runs",
                   .data_dir = scratch.path()});
  EXPECT_EQ(config.model_dir, "runs/run");
  EXPECT_EQ(config.data.train_files.at(0).source, tokenization);
  EXPECT_EQ(config.data.train_files.at(1).source, "absent");
  const SubwordConfig subwords = config.data.subwords.value_or(SubwordConfig{});
  EXPECT_EQ(subwords.source.sampling.value_or(SubwordSampling{}).nbest_size, 8);
  EXPECT_EQ(subwords.target.model, tokenization);
}

TEST(Config, OnlyTheLastExtensionBeforeAnArchivesMakesATmxFile) {
  EXPECT_TRUE(pair_files("a.TMX.gz", "a.TMX.gz").is_memory());
  EXPECT_FALSE(pair_files("a.tmx.en", "a.tmx.de").is_memory());
}

TEST(Config, BadValuesNameTheKey) {
  const std::map<std::string, std::string> cases = {
      {"params: {decay_params: {warmup_steps: 5}}", "params.decay_params.warmup_steps"},
      {"params: {sampling_topk: 5, beam_width: 4}", "params.beam_width"},
      {"eval: {export_on_best: chrf}", "eval.scorers"},
      {"train: {batch_size: -1}", "train.batch_size"},
      {"train: {max_step: 25.000}", "train.max_step"},
      {"train: {max_step: [1]}", "train.max_step"},
      {"train: {memory_limit: 11}", "with its unit"},
      {"train: {max_time: soon}", "train.max_time"},
      {"train: {batch_type: words}", "tokens, examples"},
      {"train: {batch_size_autotune_scale_lr: 100}", "effective_batch_size: null"},
      {"train: {stages: [{step: 5}, {step: 2}]}", "rising order"},
      {"train: 5", "train is '5'"},
      {"params: {learning_rate: .nan}", "params.learning_rate"},
      {"params: {decay_type: NoamDecay}", "warmup_steps is missing"},
      {"model: {dropout: 1}", "model.dropout"},
      {"model: {num_heads: 7}", "multiple of model.num_heads"},
      {"eval: {scorers: rouge}", "eval.scorers"},
      {"eval: {early_stopping: {metric: chrf}}", "eval.scorers"},
      {"{infer: {n_best: 2}, params: {beam_width: 1}}", "params.beam_width"},
      {"data: {source_vocabulary: a}", "data.target_vocabulary"},
      {"data: {subwords: {model: m, vocab_size: 100}}", "existing model"},
      {"train: {}\ntrain: {}", "line 2: 'train' is given twice"},
      {"data: {train_features_file: [a, b], train_labels_file: c}", "2 files"},
      {"data: {train_features_file: [a, b], train_files_weights: [1]}", "data.train_files_weights"},
      {"data: {subwords: {sampling: {nbest_size: 1}}}", "nbest_size"},
      {"---\nmodel_dir: a\n---\nmodel_dir: b", "line 3: a second YAML document"},
      {std::string(5000, '['), "nests deeper"},
      {"#" + std::string(kMiB, 'x'), "larger than 1.0 MiB"},
      {"train: [", "not valid YAML"},
      {"a: &a [*a]", "nests deeper"},
  };
  for (const auto& [yaml, expected] : cases) EXPECT_THAT(why_refused(yaml), HasSubstr(expected)) << yaml;
}

TEST(Config, IntervalsAndStagesMayBeInEpochs) {
  const Config config =
      load("{eval: {steps: 0.5 epochs}, params: {freeze_layers: encoder}, train: {stages: [{epoch: 2}]}}");
  EXPECT_TRUE(config.eval.interval.in_epochs);
  EXPECT_EQ(config.eval.interval.amount, 0.5);
  ASSERT_EQ(config.batching.stages.size(), 2);
  EXPECT_THAT(config.batching.stages[0].freeze_layers, ElementsAre("encoder"));
  EXPECT_TRUE(config.batching.stages[1].start.in_epochs);
}

TEST(Config, TheModelSectionChangesThePresetOrTheCheckpoint) {
  const ModelSpec trained = model_preset("TransformerTiny");
  const ModelSpec big =
      load_config({.assignments = {"model.num_layers=[2, 1]"}, .model_type = "TransformerBigSharedEmbeddings"})
          .model(trained);
  EXPECT_EQ(big.decoder.num_units, 1024);
  EXPECT_EQ(big.decoder.num_layers, 1);
  EXPECT_EQ(big.share_embeddings, EmbeddingSharing::kAll);
  EXPECT_EQ(model_from_yaml(model_to_yaml(big)), big);
  EXPECT_EQ(load("").model(trained), trained);
  EXPECT_NO_THROW(require_same_shape(load("model: {dropout: 0.3}").model(trained), trained, "c"));
  EXPECT_THAT(refusal([&] { require_same_shape(load("model: {num_heads: 4}").model(trained), trained, "c"); }),
              HasSubstr("model.num_heads is 4"));
  EXPECT_THAT(refusal([] { model_preset("Transfomer"); }), HasSubstr("Did you mean Transformer?"));
}

TEST(Config, TheConfigurationInForceLoadsToTheSame) {
  const Config config = load(R"(
data: {subwords: {source: {vocab_size: 500}, user_defined_symbols: ['a,b', '"']}, train_features_file: "a: b"}
train: {batch_size: 0, effective_batch_size: null, memory_limit: 1GiB, stages: [{step: 3, freeze_layers: [encoder]}]}
eval: {steps: 2 epochs, early_stopping: {metric: bleu}})",
                             true);
  const std::string written =
      config_to_yaml(config, config.model(), TranslateOptions().with(config.translate), kDefaultSeed);
  const Config again = load(written);
  EXPECT_EQ(config_to_yaml(again, again.model(), TranslateOptions().with(again.translate), kDefaultSeed), written);
  EXPECT_FALSE(again.batching.update);
  EXPECT_EQ(again.device.memory_limit, kGiB);
  EXPECT_EQ(again.data.train_files.at(0).source, "a: b");
  EXPECT_EQ(again.data.subwords.value_or(SubwordConfig{}).target.trainer_options.at("user_defined_symbols"),
            R"("a,b","""")");
}

}  // namespace
}  // namespace nmt
