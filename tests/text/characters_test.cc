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

// What comes of `source` if the model writes `written`, in which ☐ stands for the unknown token.
UnknownCharacters::Restored restored(const std::string& source, const std::string& written) {
  static const Tokenizer kTokenizer = published_tokenizer();
  return UnknownCharacters(kTokenizer, source).restore(kTokenizer, kTokenizer.tokens_of(kTokenizer.encode(written)));
}

MATCHER_P2(IsRestoredAs, text, is_in_doubt, "") {
  *result_listener << arg.text << (arg.is_in_doubt ? ", in doubt" : "");
  return arg.text == text && arg.is_in_doubt == is_in_doubt;
}

TEST(Characters, AMarkThatAModelLacksIsReadAsItsPlainForm) {
  const Tokenizer tokenizer = published_tokenizer();
  EXPECT_EQ(with_plain_marks(tokenizer, "It’s “a” „b“ – «c» mi\u00ADx 🍐"), "It's \"a\" \"b\" - \"c\" mix 🍐");
  EXPECT_EQ(with_plain_marks(Tokenizer(Vocabulary({"a"})), "“a”"), "“a”") << "text that is split by spaces";
}

TEST(Characters, ACopiedWordGetsItsSpellingBack) {
  EXPECT_EQ(UnknownCharacters(published_tokenizer(), "Ñandú 10³ 2½ dog™ ö").readable(), "Nandu 103 2 1/2 dogTM ö");
  EXPECT_THAT(restored("103 Ñandú 10³ 2½", "in Nandu 103 1034 103 2 1/2"),
              IsRestoredAs("in Ñandú 103 1034 10³ 2½", false));
  EXPECT_THAT(restored("Ñandú", "dog"), IsRestoredAs("dog", true));
}

TEST(Characters, AnUnknownTokenTakesTheSourcesCharacters) {
  EXPECT_THAT(restored("a 🍐 b 梨子 c", "dog ☐ in ☐"), IsRestoredAs("dog 🍐 in 梨子", false));
  EXPECT_THAT(restored("🍐 a £5", "☐5 dog ☐"), IsRestoredAs("£5 dog 🍐", false));
  EXPECT_THAT(restored("a 🍐", "☐ffnet"), IsRestoredAs("ffnet 🍐", true)) << "the model wanted a letter";
}

TEST(Characters, WhatTheModelLeavesOutIsPutBackOrReported) {
  EXPECT_THAT(restored("🍐 a £5 🍏", "5 dog"), IsRestoredAs("🍐 £5 dog 🍏", false));
  EXPECT_THAT(restored("a 🍐 b", "dog"), IsRestoredAs("dog 🍐", true));
  EXPECT_THAT(restored("ałb", "dog"), IsRestoredAs("dog", true));
}

TEST(Characters, AddingThemKeepsWhatTheTargetsHaveAndNothingElse) {
  TextCodec codec{published_tokenizer(), published_tokenizer()};
  const std::string target = "Öffnet 10³\u00A0a\u200Cb…";
  const PairSource corpus = [&](const PairVisitor& visit) { visit({"It’s 10³ 10²", target}); };
  ASSERT_TRUE(lacks_characters(codec, corpus));
  VocabularyEditor editor(codec);
  editor.add_characters(corpus);
  EXPECT_EQ(codec.target.decode(codec.target.encode(target)), target);
  EXPECT_EQ(codec.source.decode(codec.encode_plainly(codec.source, "It’s 10³ 10² ｂ")), "It's 10³ 102 b");
  EXPECT_FALSE(lacks_characters(codec, corpus));
  EXPECT_THAT(editor.starts().at("Ö").parts, ElementsAre("O", "ö"));
  EXPECT_THAT(editor.starts().at("³").parts, ElementsAre("3"));
  EXPECT_EQ(editor.starts().at("³").of_unknown, 0);
}

}  // namespace
}  // namespace nmt
