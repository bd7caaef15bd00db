#include "terms/hint_drawer.h"

#include <fmt/ranges.h>

#include <regex>

#include "support/scratch.h"

namespace nmt {
namespace {

std::string nth_word(uint64_t number, const char* start) {
  return fmt::format("{}{}{}", start, static_cast<char>('a' + number / 20), static_cast<char>('a' + number % 20));
}

// Each source word has one translation, and the target is in the reverse order.
TEST(HintDrawer, HintsAreAlignedWordsThatTheTargetHasSomeOfThemMadeUp) {
  RandomStream random(1);
  std::vector<TextPair> pairs;
  for (int line = 0; line < 2000; ++line) {
    TextPair& pair = pairs.emplace_back(TextPair{"｟1/｠", "｟1/｠"});
    for (uint64_t word = 0; word < 4; ++word) {
      const uint64_t number = word * 75 + random.below(75);
      pair = {pair.source + ", " + nth_word(number, "so"), nth_word(number, "T") + ", " + pair.target};
    }
  }
  const HintDrawer drawer(pairs, 2);
  const std::regex hint("｟\\[｠ so(\\w+)｟=｠ (\\w+)｟\\]｠");
  int hints = 0;
  int made_up = 0;
  for (const TextPair& pair : std::span(pairs).first(300)) {
    const TextPair hinted = drawer.with_some_hints(pair, random);
    EXPECT_EQ(std::regex_replace(hinted.source, hint, " so$1"), pair.source);
    for (std::sregex_iterator each(hinted.source.begin(), hinted.source.end(), hint), end; each != end; ++each) {
      ++hints;
      std::string translation = (*each)[2];
      translation[0] = 'T';
      const bool is_made_up = translation != "T" + (*each)[1].str();
      made_up += is_made_up ? 1 : 0;
      EXPECT_THAT(hinted.target, HasSubstr(translation.substr(0, 3)));
      EXPECT_FALSE(is_made_up && hinted.target == pair.target) << hinted.source;
    }
  }
  EXPECT_GT(hints, 400);
  EXPECT_NEAR(made_up, 0.25 * hints, 0.1 * hints);
}

}  // namespace
}  // namespace nmt
