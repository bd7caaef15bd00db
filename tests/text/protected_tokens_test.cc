#include "text/protected_tokens.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(Tags, MustComeAsOftenInAnyOrderAndOnlyTaggedSourcesCount) {
  const std::vector<std::string> sources = {"｟a｠ x ｟b｠", "<b>x", "x", "｟a｠", "", "｟two words｠", "<b>"};
  const std::vector<std::string> translations = {"｟b｠｟a｠", "y", "y ｟c｠", "｟a｠｟a｠", "", "y", "<b>｟a｠"};
  const TagScorer scorer(std::vector<std::string>{"<b>", "｟a｠"});
  EXPECT_EQ(scorer.score(sources, translations), 25);
  EXPECT_EQ(scorer.score(std::span(sources).subspan(4, 2), std::span(translations).subspan(4, 2)), std::nullopt);
}

TEST(Tags, AreToldFromWordsAndFromInlineCodes) {
  for (const char* tag : {">>deu<<", ">>cmn_Hans<<", "__de__", "<2de>", "deu_Latn", "de_DE"})
    EXPECT_TRUE(is_language_tag(tag) && is_shaped_like_tag(tag)) << tag;
  for (const char* tag : {"<bt>", "[formal]", "｟legal｠"})
    EXPECT_TRUE(!is_language_tag(tag) && is_shaped_like_tag(tag)) << tag;
  for (const char* word : {"the", "de", "...", "<0x41>", "｟1｠", "｟/1｠", "file_name", "(", "▁de"})
    EXPECT_FALSE(is_shaped_like_tag(word)) << word;
}

}  // namespace
}  // namespace nmt
