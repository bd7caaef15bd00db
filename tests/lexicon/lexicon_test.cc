#include "lexicon/lexicon.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "base/utf8.h"
#include "lexicon/words.h"

namespace nmt {
namespace {

using ::testing::ElementsAre;

constexpr uint32_t kToTarget = 1000;

// Word for word, with the first two changed round.
std::vector<WordPair> translated_pairs(size_t count, uint64_t seed) {
  RandomStream random(seed);
  std::vector<WordPair> pairs(count);
  for (auto& [source, target] : pairs) {
    for (uint64_t words = 4 + random.below(6); words > 0; --words) {
      source.push_back(random.below(80));
      target.push_back(source.back() + kToTarget);
    }
    std::swap(target[0], target[1]);
  }
  return pairs;
}

TEST(Lexicon, LearnsEachWordsTranslationInBothDirections) {
  const Lexicon lexicon(translated_pairs(1000, 1), 2);
  for (uint32_t word = 0; word < 80; ++word) {
    EXPECT_GT(lexicon.probability(Side::kSource, word, word + kToTarget), 0.9);
    EXPECT_GT(lexicon.probability(Side::kTarget, word + kToTarget, word), 0.9);
    EXPECT_LT(lexicon.probability(Side::kSource, word, (word + 1) % 80 + kToTarget), 0.02);
  }
  EXPECT_EQ(lexicon.probability(Side::kSource, 999, kToTarget), 0);
}

TEST(Lexicon, APairDoesNotVouchForItself) {
  std::vector<WordPair> pairs = translated_pairs(500, 2);
  pairs.push_back({{{500, 501, 502}, {1700, 1701, 1702}}});
  const Lexicon lexicon(pairs, 1);
  EXPECT_GT(lexicon.weigh(pairs.back(), /*is_learnt=*/false)[1].gain, 10);
  EXPECT_EQ(lexicon.weigh(pairs.back(), /*is_learnt=*/true)[1].gain, 0);
  EXPECT_GT(lexicon.weigh(pairs[0], true)[1].gain, 5);
  EXPECT_LT(lexicon.weigh({pairs[0][0], pairs[1][1]}, false)[1].gain, 0);
}

TEST(Lexicon, HasTheSameBitsWithAnyNumberOfThreads) {
  const std::vector<WordPair> pairs = translated_pairs(600, 3);
  const Lexicon one(pairs, 1);
  const Lexicon five(pairs, 5);
  for (const WordPair& pair : pairs) ASSERT_EQ(one.weigh(pair, true)[0].gain, five.weigh(pair, true)[0].gain);
}

std::vector<std::string> words_in(std::u32string_view text) {
  std::vector<std::string> words;
  for (const WordSpan& span : split_words(text)) words.push_back(utf8::encode(span.in(text)));
  return words;
}

TEST(Words, AreFoundWithAndWithoutSpaces) {
  EXPECT_THAT(words_in(U"Größe: 12cm"), ElementsAre("Größe", ":", "12", "cm"));
  EXPECT_THAT(words_in(U"京都のテレビ"), ElementsAre("京", "都", "の", "テレビ"));
  EXPECT_THAT(words_in(U"ภาษาไ"), ElementsAre("ภาษ", "าษา", "ษาไ"));
  EXPECT_THAT(words_in(U"हिन्दी भाषा"), ElementsAre("हिन्दी", "भाषा"));
  EXPECT_EQ(key_of_stem(U"Häusern"), key_of_stem(U"HÄUSER"));
  EXPECT_NE(key_of_word(U"Häusern"), key_of_word(U"Häuser"));
}

}  // namespace
}  // namespace nmt
