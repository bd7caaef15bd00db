// Configurations that were written for another toolkit.

#include "base/utf8.h"
#include "support/scratch.h"

namespace nmt {
namespace {

Config load_texts(const std::vector<std::string>& texts) {
  const Scratch scratch;
  ConfigSources sources;
  for (const std::string& text : texts)
    sources.files.push_back(scratch.write(fmt::format("{}.yml", sources.files.size()), text));
  return load_config(sources);
}

std::string faults_of(const std::string& text) {
  return refusal([&] { load_texts({text}); });
}

TEST(ForeignConfig, OneErrorNamesEveryFaultAndNoFalseOne) {
  EXPECT_THAT(
      faults_of(R"(
model: {num_unit: 8}
data: {train_alignments: a}
params: {optimizer: SGD, optimizer_params: {momentum: 0.9}, decay_type: RNMTPlusDecay, decay_params: {max_step: 9}}
train: {early_stopping: {steps: 4}, max_steps: 5, colour: red}
eval: {scorers: [rouge, chrf], export_on_best: chrf, export_format: tflite}
)"),
      AllOf(HasSubstr("has 9 faults"), HasSubstr("Did you mean model.num_units?"), HasSubstr("data.train_alignments"),
            HasSubstr("params.optimizer is"), HasSubstr("params.decay_type is"), HasSubstr("as eval.early_stopping?"),
            HasSubstr("Did you mean train.max_step?"), HasSubstr("train.colour. Check its spelling"),
            HasSubstr("eval.scorers is"), HasSubstr("eval.export_format is")));
  EXPECT_THAT(faults_of("batch_size: 8"), HasSubstr("train.batch_size or eval.batch_size"));
  EXPECT_THAT(faults_of("train: {label_smothing: 0.1}"), HasSubstr("Did you mean params.label_smoothing?"));
}

TEST(ForeignConfig, AKeyWithoutASideServesEachSideThatLacksItsOwn) {
  const DataConfig data =
      load_texts({R"(data: {vocabulary: both, target_vocabulary: own, sequence_controls: {end: true},
      tokenization: {type: SentencePieceTokenizer, params: {model: m}}})"})
          .data;
  EXPECT_EQ(data.source_vocabulary, "both");
  EXPECT_EQ(data.target_vocabulary, "own");
  EXPECT_EQ(data.source_sequence_controls, (SequenceControls{.end = true}));
  EXPECT_EQ(data.subwords.value_or(SubwordConfig()).target.model, "m");
}

TEST(ForeignConfig, MergeKeysAreExpanded) {
  const Config config =
      load_texts({"eval: &a {batch_size: 8}\nscore: &b {batch_size: 9, batch_type: tokens}\n"
                  "infer: {<<: [*a, *b]}\ntrain: {<<: *b, batch_size: 7, recompute: yes}"});
  EXPECT_EQ(config.infer.batch.size, 8);
  EXPECT_EQ(config.infer.batch.unit, BatchUnit::kTokens);
  EXPECT_EQ(config.batching.batch.size, 7);
  EXPECT_EQ(config.batching.recompute, Recompute::kTrue);
}

TEST(ForeignConfig, AnotherScheduleOrOptimizerKeepsOnlyTheOptionsThatItHas) {
  const std::string first =
      "params: {optimizer: Muon, optimizer_params: {momentum: 0.9, beta_2: 0.5},"
      " decay_type: NoamDecay, decay_params: {model_dim: 32, warmup_steps: 40}}";
  const ParamsConfig params = load_texts({first, "params: {optimizer: Adam, decay_type: InvSqrtDecay}"}).params;
  EXPECT_EQ(params.optimizer.beta_2, 0.5);
  EXPECT_EQ(params.schedule.warmup.amount, 40);
  EXPECT_EQ(load_texts({first, "params: {decay_type: null}"}).params.schedule.decay_type, DecayType::kConstant);
  EXPECT_EQ(load_texts({first, "params: {decay_type: NoamDecay}"}).params.schedule.model_dim, 32);
}

TEST(ForeignConfig, ADataFileMayLieInModelDir) {
  const Scratch scratch;
  const Path file = scratch.write("words.vocab", "");
  EXPECT_EQ(
      load_config({.assignments = {"data.vocabulary=words.vocab"}, .model_dir = scratch.path()}).data.source_vocabulary,
      file);
}

Config equivalent_in(const std::string& message) {
  const size_t start = message.find("\n\n");
  return load_texts({message.substr(start, message.rfind("\n\n") - start)});
}

TEST(ForeignConfig, OpenNmtPyAndEoleGetAnEquivalentThatLoads) {
  const std::string data = R"(
src_vocab: v.en
share_vocab: true
data:
  corpus_1: {path_src: a.en, path_tgt: a.de, transforms: [sentencepiece]}
  tagged: {path_src: b.en, path_tgt: b.de, weight: 3, src_prefix: <bt>}
  valid: {path_src: v.en, path_tgt: v.de}
)";
  const std::string training =
      "train_steps: 200000\noptim: adam\nlearning_rate: 2\ndecay_method: noam\nwarmup_steps: 8000\n"
      "max_grad_norm: 0\nbatch_type: tokens\nbatch_size: 4096\naccum_count: [4]\nworld_size: 2\ndropout: "
      "[0.3]\nbucket_size: 9\n";
  const std::string py = faults_of(data + training + "save_model: m\nenc_layers: 12\ndec_layers: 2\nheads: 4\n");
  const std::string eole =
      faults_of(data + "training:\n  model_path: m\n  " + utf8::replace_all(training, "\n", "\n  ") +
                "\nmodel: {heads: 4, encoder: {layers: 12}, decoder: {layers: 2}}");
  EXPECT_THAT(py, HasSubstr("of OpenNMT-py,"));
  EXPECT_THAT(eole, HasSubstr("of Eole"));
  for (const std::string& message : {py, eole}) {
    EXPECT_THAT(message, HasSubstr("no equivalent: data.corpus_1.transforms, bucket_size, src_vocab."));
    const Config config = equivalent_in(message);
    EXPECT_EQ(config.model_dir, "m");
    EXPECT_EQ(config.model(), (ModelSpec{.encoder = {.num_layers = 12, .num_heads = 4},
                                         .decoder = {.num_layers = 2, .num_heads = 4},
                                         .dropout = 0.3}));
    EXPECT_THAT(config.data.train_files_weights, ElementsAre(1, 3));
    EXPECT_EQ(config.data.train_files.back().prefixes.source, "<bt>");
    EXPECT_EQ(config.data.eval_sets.front().files.target, "v.de");
    EXPECT_EQ(config.batching.update.value_or(BatchLimit()).size, 32768);
    EXPECT_EQ(config.train.max_step, 200'000);
    EXPECT_EQ(config.params.schedule.warmup.amount, 8000);
    EXPECT_EQ(config.params.optimizer.global_clipnorm, std::nullopt);
  }
}

}  // namespace
}  // namespace nmt
