#include "text/pipeline.h"

#include "support/scratch.h"
#include "text/pipeline_files.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

class Pipeline : public testing::Test {
 protected:
  DataConfig raw_text(const std::string& subwords) const {
    DataConfig data = load_config({.assignments = {"data.subwords=" + subwords}}).data;
    data.train_files = {{scratch.write("source", "the cat sat on the mat\na dog sat on a log\n"),
                         scratch.write("target", "die Katze saß auf der Matte\nein Hund saß auf dem Stamm\n")}};
    return data;
  }

  DataConfig tokenized_text(const std::string& vocabulary) const {
    return {{.source_vocabulary = scratch.write("vocabulary", vocabulary),
             .target_vocabulary = scratch.path() / "vocabulary"}};
  }

  TextPipeline prepare(const DataConfig& data) const { return prepare_pipeline(data, scratch.path()); }

  Scratch scratch;
};

TEST_F(Pipeline, TextSurvivesTheSubwords) {
  for (const char* subwords : {"{}", "{model_type: unigram}", "{shared: false}"}) {
    const TextPipeline pipeline = prepare(raw_text(subwords));
    for (const char* line : {"10⁶ m²", "½ Katze", "鬱 ﬁ Ａ", "a\tb\u00a0c\u2028d", "</s> <unk> <blank>", "😀"}) {
      EXPECT_EQ(pipeline.target.decode(pipeline.target.encode(line)), line) << subwords;
    }
    EXPECT_LT(pipeline.target.vocabulary().size(), 1000) << "the default of 32,000 should have been lowered";
  }
}

TEST_F(Pipeline, OptionsReachSentencePiecePerSide) {
  const TextPipeline pipeline =
      prepare(raw_text("{source: {vocab_size: 290, normalization_rule_name: nmt_nfkc}, target: {user_defined_symbols: "
                       "['<b>', 'x,y']}}"));
  EXPECT_EQ(pipeline.source.vocabulary().size(), 290);
  EXPECT_EQ(pipeline.source.decode(pipeline.source.encode("m²")), "m2");
  EXPECT_NE(pipeline.target.vocabulary().id("x,y"), pipeline.target.vocabulary().unknown_id());
  EXPECT_THAT(refusal([&] { prepare(raw_text("{vocab_size: 100}")); }), HasSubstr("vocab_size (100) is too small"));
  EXPECT_THAT(refusal([&] { prepare(raw_text("{model_type: magic}")); }), HasSubstr("magic"));
}

TEST_F(Pipeline, NormalizedTextKeepsUnknownCharacters) {
  for (const std::string fallback : {"true", "false"}) {
    const TextPipeline pipeline =
        prepare(raw_text("{normalization_rule_name: nmt_nfkc, byte_fallback: " + fallback + "}"));
    EXPECT_EQ(pipeline.source.normalize(" the  ﬁ 鬱鬱 m² <0x41>"), "▁the▁fi▁鬱鬱▁m2▁<0x41>") << fallback;
  }
}

TEST_F(Pipeline, AnExistingModelIsUsedAsItIs) {
  const TextPipeline learnt = prepare(raw_text("{}"));
  EXPECT_TRUE(prepare(raw_text("{model: " + (scratch.path() / "sentencepiece.model").string() + "}")).source ==
              learnt.source);
  EXPECT_THAT(refusal([&] { prepare(raw_text("{model: " + (scratch.path() / "source").string() + "}")); }),
              HasSubstr("not a SentencePiece model"));
}

TEST_F(Pipeline, ACorrectedCorpusGetsNewSubwords) {
  const DataConfig data = raw_text("{}");
  const TextPipeline first = prepare(data);
  EXPECT_TRUE(prepare(data).source == first.source);
  scratch.write("source", "quite other words\nthan before\n");
  EXPECT_FALSE(prepare(data).source == first.source);
}

TEST_F(Pipeline, ATranslationIsNeverTwoLines) {
  const TextPipeline pipeline = prepare(raw_text("{}"));
  const Vocabulary& vocabulary = pipeline.target.vocabulary();
  EXPECT_EQ(pipeline.target.decode(TokenIds{vocabulary.id("a"), vocabulary.id("<0x0A>"), vocabulary.id("a")}), "a a");
}

TEST_F(Pipeline, VocabularyFilesHaveOpenNmtsIds) {
  DataConfig data = tokenized_text("<blank>\r\n<s>\r\n</s>\r\ncat\r\ncat\r\ndog\r\n");
  data.source_sequence_controls = {.end = true};
  const TextPipeline pipeline = prepare(data);
  EXPECT_THAT(pipeline.encode_masked(Side::kSource, " dog  cat bird </s>").ids, ElementsAre(4, 3, 5, 5, kEosId));
  EXPECT_TRUE(pipeline.encode_masked(Side::kSource, " \u00a0").ids.empty());
  EXPECT_EQ(pipeline.target.decode(TokenIds{3, 5}), "cat <unk>");
  EXPECT_THAT(refusal([&] { prepare(tokenized_text("<unk>\t0\n<s>\t0\n")); }), HasSubstr("data.subwords.model"));
  EXPECT_THAT(refusal([&] { prepare(tokenized_text("a\nb\nc\nd\n")); }), HasSubstr("<blank>"));
}

TEST_F(Pipeline, ComesBackFromACheckpointAndRefusesAnother) {
  make_directories(scratch.path() / "checkpoint");
  for (const DataConfig& data : {raw_text("{vocab_size: 300}"), raw_text("{shared: false}"),
                                 tokenized_text("<blank>\n<s>\n</s>\na\rb\n\"\u2028\n")}) {
    const TextPipeline pipeline = prepare(data);
    write_pipeline(pipeline, scratch.path() / "checkpoint");
    const TextPipeline stored = read_pipeline(scratch.path() / "checkpoint");
    EXPECT_TRUE(stored.source == pipeline.source && stored.target == pipeline.target);
    EXPECT_NO_THROW(require_same_pipeline(data, stored, "c"));
    EXPECT_NO_THROW(require_same_pipeline({}, stored, "c"));
    EXPECT_THAT(refusal([&] { require_same_pipeline(raw_text("{vocab_size: 301}"), stored, "c"); }),
                HasSubstr("data.subwords"));
  }
  const TextPipeline trained = prepare(tokenized_text("<blank>\n<s>\n</s>\na\nb\n"));
  EXPECT_THAT(refusal([&] { require_same_pipeline(tokenized_text("<blank>\n<s>\n</s>\nb\na\n"), trained, "c"); }),
              HasSubstr("data.source_vocabulary"));
}

}  // namespace
}  // namespace nmt
