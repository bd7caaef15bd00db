#include "support/scratch.h"
#include "text/plain_marks.h"
#include "text/subword_trainer.h"
#include "text/unknown_characters.h"
#include "text/vocabulary_edits.h"

namespace nmt {
namespace {

// As a published model's: by NFKC, without bytes, and from text with plain marks. Each letter is a piece.
Tokenizer published_tokenizer() {
  const std::vector<std::string> lines(20, "It's \"a\" b-c... dog in Nandu ö O TM 0123456789 / ffnet mix?");
  return {train_subwords_on(lines, {{"model_type", "char"},
                                    {"vocab_size", "60"},
                                    {"byte_fallback", "false"},
                                    {"character_coverage", "1"},
                                    {"normalization_rule_name", "nmt_nfkc"}}),
          "the test's subwords"};
}

std::string readable(const std::string& source) { return UnknownCharacters(published_tokenizer(), source).readable(); }

UnknownCharacters::Restored restored(const std::string& source, const std::string& translation) {
  return UnknownCharacters(published_tokenizer(), source).restore(translation);
}

MATCHER_P2(is_restored_as, text, is_in_doubt, "") {
  *result_listener << arg.text << (arg.is_in_doubt ? ", in doubt" : "");
  return arg.text == text && arg.is_in_doubt == is_in_doubt;
}

TEST(Characters, AMarkThatAModelLacksIsReadAsItsPlainForm) {
  const Tokenizer tokenizer = published_tokenizer();
  EXPECT_EQ(with_plain_marks(tokenizer, "It’s “a” „b“ – «c» mi\u00ADx 🍐"), "It's \"a\" \"b\" - \"c\" mix 🍐");
  EXPECT_EQ(with_plain_marks(Tokenizer(Vocabulary({"a"})), "“a”"), "“a”") << "text that is split by spaces";
}

TEST(Characters, AWordIsNotUnknownBecauseTheVocabularyWasCutToASize) {
  const Tokenizer cut(published_tokenizer().subword_model(), "cut", Vocabulary({"▁", "d", "o", "a"}));
  EXPECT_EQ(UnknownCharacters(cut, "a dog").readable(), "a dog");
  EXPECT_THAT(UnknownCharacters(cut, "a dog").restore("Hund"), is_restored_as("Hund", false));
}

TEST(Characters, ACopiedWordGetsItsSpellingBack) {
  EXPECT_EQ(readable("Ñandú 10⁻³ 2½ dog™ ö Øo"), "Nandu 10-3 2 1/2 dogTM ö Oo");
  EXPECT_THAT(restored("103 Ñandú 10³ 2½", "in Nandu 103 1034 103 2 1/2"),
              is_restored_as("in Ñandú 103 1034 10³ 2½", false));
  EXPECT_THAT(restored("Ñandú", "dog"), is_restored_as("dog", true));
}

TEST(Characters, AnyOtherWordGoesThroughAsANumber) {
  EXPECT_EQ(readable("£5 a 🍐 731 in 梨子 Москва c"), "734 a 737 731 in 740 c");
  EXPECT_THAT(restored("£5 a 🍐 b 梨子 Москва", "737 dog 731-mix 734"),
              is_restored_as("梨子 Москва dog £5-mix 🍐", false));
  EXPECT_THAT(restored("a 🍐 b", "dog"), is_restored_as("dog 🍐", true));
  EXPECT_THAT(restored("Москва", "731"), is_restored_as("Москва", true)) << "nothing was translated";
}

TEST(Characters, SymbolsAtTheEndsBypassTheModel) {
  EXPECT_EQ(readable("🍐 a dog.🍏 🍏"), "a dog.");
  EXPECT_THAT(restored("🍐 a dog.🍏 🍏", "in"), is_restored_as("🍐 in🍏 🍏", false));
  EXPECT_THAT(restored("🍐", ""), is_restored_as("🍐", false));
}

TEST(Characters, AddingThemKeepsWhatTheTargetsHaveAndNothingElse) {
  TextPipeline pipeline{published_tokenizer(), published_tokenizer()};
  const std::string target = "Öffnet 10³\u00A0a\u200Cb…";
  const PairSource corpus = [&](const PairVisitor& visit) { visit({"It’s 10³ 10²", target}); };
  ASSERT_TRUE(lacks_characters(pipeline, corpus));
  VocabularyEditor editor(pipeline);
  editor.add_characters(corpus);
  EXPECT_EQ(pipeline.target.decode(pipeline.target.encode(target)), target);
  EXPECT_EQ(pipeline.source.decode(pipeline.encode_masked(Side::kSource, "It’s 10³ 10² ｂ").ids), "It's 10³ 102 b");
  EXPECT_FALSE(lacks_characters(pipeline, corpus));
  const UnknownCharacters learnt(pipeline.source, "a 10³");
  EXPECT_EQ(learnt.readable(), "a 10³");
  for (const char* written : {"b 10³", "b 103"}) EXPECT_THAT(learnt.restore(written), is_restored_as("b 10³", false));
  EXPECT_THAT(editor.starts().at("Ö").parts, ElementsAre("O", "ö"));
  EXPECT_THAT(editor.starts().at("³").parts, ElementsAre("3"));
  EXPECT_EQ(editor.starts().at("³").of_unknown, 0);
}

}  // namespace
}  // namespace nmt
