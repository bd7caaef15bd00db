#include "text/text_codec.h"

#include "checkpoint/codec_files.h"
#include "support/scratch.h"

namespace nmt {
namespace {

class Codec : public testing::Test {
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

  TextCodec prepare(const DataConfig& data) const { return prepare_codec(data, scratch.path()); }

  Scratch scratch;
};

TEST_F(Codec, TextSurvivesTheSubwords) {
  for (const char* subwords : {"{}", "{model_type: unigram}", "{shared: false}"}) {
    const TextCodec codec = prepare(raw_text(subwords));
    for (const char* line : {"10⁶ m²", "½ Katze", "鬱 ﬁ Ａ", "a\tb\u00a0c\u2028d", "</s> <unk> <blank>", "😀"}) {
      EXPECT_EQ(codec.target.decode(codec.target.encode(line)), line) << subwords;
    }
    EXPECT_LT(codec.target.vocabulary().size(), 1000) << "the default of 32,000 should have been lowered";
  }
}

TEST_F(Codec, OptionsReachSentencePiecePerSide) {
  const TextCodec codec =
      prepare(raw_text("{source: {vocab_size: 290, normalization_rule_name: nmt_nfkc}, target: {user_defined_symbols: "
                       "['<b>', 'x,y']}}"));
  EXPECT_EQ(codec.source.vocabulary().size(), 290);
  EXPECT_EQ(codec.source.decode(codec.source.encode("m²")), "m2");
  EXPECT_NE(codec.target.vocabulary().id("x,y"), codec.target.vocabulary().unknown_id());
  EXPECT_THAT(refusal([&] { prepare(raw_text("{vocab_size: 100}")); }), HasSubstr("vocab_size (100) is too small"));
  EXPECT_THAT(refusal([&] { prepare(raw_text("{model_type: magic}")); }), HasSubstr("magic"));
}

TEST_F(Codec, NormalizedTextKeepsUnknownCharacters) {
  for (const std::string fallback : {"true", "false"}) {
    const TextCodec codec = prepare(raw_text("{normalization_rule_name: nmt_nfkc, byte_fallback: " + fallback + "}"));
    EXPECT_EQ(codec.source.normalize(" the  ﬁ 鬱鬱 m² <0x41>"), "▁the▁fi▁鬱鬱▁m2▁<0x41>") << fallback;
  }
}

TEST_F(Codec, AnExistingModelIsUsedAsItIs) {
  const TextCodec learnt = prepare(raw_text("{}"));
  EXPECT_TRUE(prepare(raw_text("{model: " + (scratch.path() / "sentencepiece.model").string() + "}")).source ==
              learnt.source);
  EXPECT_THAT(refusal([&] { prepare(raw_text("{model: " + (scratch.path() / "source").string() + "}")); }),
              HasSubstr("not a SentencePiece model"));
}

TEST_F(Codec, ACorrectedCorpusGetsNewSubwords) {
  const DataConfig data = raw_text("{}");
  const TextCodec first = prepare(data);
  EXPECT_TRUE(prepare(data).source == first.source);
  scratch.write("source", "quite other words\nthan before\n");
  EXPECT_FALSE(prepare(data).source == first.source);
}

TEST_F(Codec, ATranslationIsNeverTwoLines) {
  const TextCodec codec = prepare(raw_text("{}"));
  const Vocabulary& vocabulary = codec.target.vocabulary();
  EXPECT_EQ(codec.target.decode(TokenIds{vocabulary.id("a"), vocabulary.id("<0x0A>"), vocabulary.id("a")}), "a a");
}

TEST_F(Codec, VocabularyFilesHaveOpenNmtsIds) {
  DataConfig data = tokenized_text("<blank>\r\n<s>\r\n</s>\r\ncat\r\ncat\r\ndog\r\n");
  data.source_sequence_controls = {.end = true};
  const TextCodec codec = prepare(data);
  EXPECT_THAT(codec.encode_source(" dog  cat bird </s>"), ElementsAre(4, 3, 5, 5, kEosId));
  EXPECT_TRUE(codec.encode_source(" \u00a0").empty());
  EXPECT_EQ(codec.target.decode(TokenIds{3, 5}), "cat <unk>");
  EXPECT_THAT(refusal([&] { prepare(tokenized_text("<unk>\t0\n<s>\t0\n")); }), HasSubstr("data.subwords.model"));
  EXPECT_THAT(refusal([&] { prepare(tokenized_text("a\nb\nc\nd\n")); }), HasSubstr("<blank>"));
}

TEST_F(Codec, ComesBackFromACheckpointAndRefusesAnother) {
  make_directories(scratch.path() / "checkpoint");
  for (const DataConfig& data : {raw_text("{vocab_size: 300}"), raw_text("{shared: false}"),
                                 tokenized_text("<blank>\n<s>\n</s>\na\rb\n\"\u2028\n")}) {
    const TextCodec codec = prepare(data);
    write_codec(codec, scratch.path() / "checkpoint");
    const TextCodec stored = read_codec(scratch.path() / "checkpoint");
    EXPECT_TRUE(stored.source == codec.source && stored.target == codec.target);
    EXPECT_NO_THROW(require_same_codec(data, stored, "c"));
    EXPECT_NO_THROW(require_same_codec({}, stored, "c"));
    EXPECT_THAT(refusal([&] { require_same_codec(raw_text("{vocab_size: 301}"), stored, "c"); }),
                HasSubstr("data.subwords"));
  }
  const TextCodec trained = prepare(tokenized_text("<blank>\n<s>\n</s>\na\nb\n"));
  EXPECT_THAT(refusal([&] { require_same_codec(tokenized_text("<blank>\n<s>\n</s>\nb\na\n"), trained, "c"); }),
              HasSubstr("data.source_vocabulary"));
}

}  // namespace
}  // namespace nmt
