#include "data/augmentation.h"

#include <regex>

#include "support/scratch.h"

namespace nmt {
namespace {

using testing::MatchesRegex;

TextPair augmented(const AugmentationConfig& shares, const TextPair& pair, uint64_t key = 1, bool masks = false) {
  Augmentation augmentation(shares, masks, key);
  return augmentation.renumber(
      augmentation.apply(pair, true, [](uint64_t) { return TextPair{"B ｟1/｠.", "D ｟1/｠."}; }));
}

std::string both(const TextPair& pair) { return pair.source + "|" + pair.target; }

TEST(Augmentation, ChangesCaseAndPunctuation) {
  const TextPair pair{"A big dog.", "Ein großer Hund."};
  EXPECT_EQ(both(augmented({}, pair)), both(pair));
  EXPECT_EQ(both(augmented({.uppercase = 1}, pair)), "A BIG DOG.|EIN GROSSER HUND.");
  EXPECT_EQ(both(augmented({.titlecase = 1}, pair)), "A Big Dog.|Ein großer Hund.");
  EXPECT_EQ(both(augmented({.lowercase = 1, .punctuation = 1}, pair)), "a big dog|Ein großer Hund");
  EXPECT_EQ(both(augmented({.punctuation = 1}, {"Wait...", "Warte."})), "Wait...|Warte.");
}

TEST(Augmentation, BothSidesGetTheSameNumbersAndStringsAndOnlyTheSourceTypos) {
  int changed = 0;
  for (uint64_t key = 0; key < 300; ++key) {
    const TextPair numbered = augmented({.numbers = 1}, {"｟1｠ 12 cats", "｟1｠ Katzen: 12"}, key);
    ASSERT_EQ(numbered.target,
              std::regex_replace(numbered.source, std::regex("｟1｠ ([0-9]+) cats"), "｟1｠ Katzen: $1"));
    const TextPair copied = augmented({.numbers = 1, .copy = 1}, {"a b c.", "a b c."}, key);
    ASSERT_EQ(copied.source, copied.target);
    ASSERT_EQ(std::ranges::count(copied.source, ' '), 4) << copied.source;
    const TextPair typed = augmented({.typos = 1}, {"the ｟name｠ brown fox", "Fuchs"}, key);
    ASSERT_THAT(both(typed), MatchesRegex("[a-z ]+｟name｠[a-z ]{7,13}\\|Fuchs"));
    changed += typed.source != "the ｟name｠ brown fox" ? 1 : 0;
  }
  EXPECT_GT(changed, 280);
}

TEST(Augmentation, JoinedPairsKeepTheirPlaceholdersApartAndAllNumbersAreUsed) {
  std::set<std::string> firsts;
  for (uint64_t key = 0; key < 1000; ++key) {
    const TextPair pair = augmented({.join = 1}, {"A ｟1/｠.", "C ｟1/｠."}, key, /*masks=*/true);
    ASSERT_THAT(pair.source, MatchesRegex("A ｟[0-9]+/｠\\.( B ｟[0-9]+/｠\\.){1,3}"));
    ASSERT_EQ(std::regex_replace(pair.source, std::regex("[AB]"), ""),
              std::regex_replace(pair.target, std::regex("[CD]"), ""));
    const std::string first = pair.source.substr(2, pair.source.find('.') - 2);
    ASSERT_EQ(pair.source.rfind(first), 2);
    firsts.insert(first);
  }
  EXPECT_EQ(firsts.size(), 16);
}

}  // namespace
}  // namespace nmt
