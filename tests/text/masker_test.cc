#include "text/masker.h"

#include <regex>

#include "base/random.h"
#include "support/scratch.h"
#include "text/sentences.h"

namespace nmt {
namespace {

Masker masker_of_all() { return Masker({"markup", "printf", "braces", "urls", R"(\[\[\w+\]\])"}, {"<bt>", "｟1｠"}); }

std::string random_line(RandomStream& random, uint64_t longest = 40) {
  const std::vector<std::string> parts = {"<b>",   "</b>",  "<a href=\"x>y\">",
                                          "</a>",  "<br/>", "%s",
                                          "{n}",   "｟1｠", "｟/1｠",
                                          "[[w]]", "One. ", "Two? ",
                                          "two",   "猫。",  " ",
                                          "<"};
  std::string line;
  for (uint64_t left = random.below(longest); left > 0; --left) line += parts[random.below(parts.size())];
  return line;
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

// A plain check, for tags that come in pairs.
bool is_well_nested(std::string text) {
  const std::regex innermost(R"(<(\w)>[^<]*</\1>)");
  while (std::regex_search(text, innermost)) text = std::regex_replace(text, innermost, "");
  return text.find('<') == std::string::npos;
}

TEST(Masker, FindsEachKindAndLeavesTextThatLooksAlike) {
  const Masker masker = masker_of_all();
  for (const auto& [line, masked] : std::vector<std::pair<std::string, std::string>>{
           {R"(Press <a href="http://x.org/?a>b">Save <B>now</b></a><br>.)",
            "Press｟1｠ Save｟2｠ now｟/2｠｟/1｠｟3/｠."},
           {"<b>%1$s</b> of %d, %(name)s, %.2f, %02d or %2",
            "｟1｠ ｟2/｠｟/1｠ of ｟3/｠, ｟4/｠, ｟5/｠, ｟6/｠ or ｟7/｠"},
           {"{filename} {{ user.name }} ${HOME} {} {0:>3}", "｟1/｠ ｟2/｠ ｟3/｠ ｟4/｠ ｟5/｠"},
           {"See https://a.org/b_c?d=1, (www.x.de) or me@a.co.uk.", "See ｟1/｠, (｟2/｠) or ｟3/｠."},
           {"<0>a</0> ｟7｠b｟/7｠ [[own]] ｟name｠", "｟1｠ a｟/1｠｟2｠ b｟/2｠ ｟3/｠ ｟name｠"},
           {"<b><i>crossed</b></i>", "｟1｠ ｟2/｠crossed｟/1｠｟3/｠"}})
    EXPECT_EQ(masker.mask(line).text, masked);
  for (const char* line :
       {"<bt> 100%ig, 5% done, 50%% off, a%20b", "if a <b and c> d, I <3 it", "{two words}", ">>deu<< <2de> x"})
    EXPECT_EQ(masker.mask(line).text, line);
  EXPECT_EQ(Masker().mask("<b>%s</b>").text, "<b>%s</b>");
}

TEST(Masker, ATargetsPlaceholdersTakeTheNumbersOfTheirLikes) {
  const TextPair pair =
      masker_of_all().mask(TextPair{R"(<a id="1">%s</a> {x} <a id="2">b</a> http://en.org)",
                                    R"(http://de.org <a id="2">B</a> {y} {x} <a id="1" lang="de">%s</a>)"});
  EXPECT_EQ(pair.source, "｟1｠ ｟2/｠｟/1｠ ｟3/｠｟4｠ b｟/4｠ ｟5/｠");
  EXPECT_EQ(pair.target, "｟5/｠｟4｠ B｟/4｠ ｟6/｠ ｟3/｠｟1｠ ｟2/｠｟/1｠");
}

TEST(Masker, UnmaskingItsOwnTextGivesTheLineBack) {
  const Masker masker = masker_of_all();
  const std::string tidy = "  <p>Press <a name=\"x\"></a><b>%s</b> now, <i>please</i>.</p>\t";
  EXPECT_EQ(masker.unmask(masker.mask(tidy), masker.mask(tidy).text), tidy);
  RandomStream random(1);
  for (int round = 0; round < 1000; ++round) {
    const MaskedLine line =
        masker.mask(random_line(random, 80));  // Many have more placeholders than there are numbers.
    ASSERT_EQ(without_spaces(masker.unmask(line, line.text)), without_spaces(line.original));
  }
}

TEST(Masker, AnyTranslationGetsEachPlaceholderOnceAndWellNested) {
  const Masker masker = masker_of_all();
  const MaskedLine line = masker.mask("<a>x <b>%s</b></a> <c>{y}</c>");
  RandomStream random(2);
  for (int round = 0; round < 300; ++round) {
    std::string translation;
    for (uint64_t left = random.below(15); left > 0; --left)
      translation += NumberedToken::all()[random.below(18)].text() + " w";
    const std::string text = masker.unmask(line, translation);
    for (const char* each : {"<a>", "</a>", "<b>", "</b>", "<c>", "</c>", "%s", "{y}"})
      ASSERT_TRUE(text.find(each) != std::string::npos && text.find(each) == text.rfind(each)) << text;
    ASSERT_TRUE(is_well_nested(text) && text.find("｟") == std::string::npos) << text;
  }
}

TEST(Masker, HostileLinesPassAndHostilePatternsAreRefused) {
  const Masker masker = masker_of_all();
  for (const std::string unit :
       {"<a ", "<a b=\"", "<!--", "{{", "%0", "a", "a@", "a.", "www.", "http://.", "<b>", "</b>", "\xff\x80"}) {
    std::string line;
    while (line.size() < 60'000) line += unit;
    const MaskedLine masked = masker.mask(line);
    EXPECT_EQ(without_spaces(masker.unmask(masked, masked.text)), without_spaces(line)) << unit;
    split_sentences(line, masker, "en");
  }
  EXPECT_THAT(refusal([] { Masker({"(a+)+b"}).mask(std::string(100, 'a')); }), HasSubstr("takes too long"));
  EXPECT_THAT(refusal([] { Masker({"(a"}); }), HasSubstr("no regular expression"));
}

TEST(Sentences, AreSplitOutsidePlaceholdersAndPairs) {
  const Masker masker = masker_of_all();
  const auto sentences = [&](const char* line, const char* language = "en") {
    return split_sentences(line, masker, language).sentences;
  };
  EXPECT_THAT(sentences(" Mr. Smith left. Why? It is 3.5 m. "), ElementsAre("Mr. Smith left.", "Why?", "It is 3.5 m."));
  EXPECT_THAT(sentences("<p>One <b>a.</b> <i>Two</i> b.</p>"), ElementsAre("One <b>a.</b>", "<i>Two</i> b."));
  EXPECT_THAT(sentences("A <b>b. C</b> d. <a title=\"E. F\">Stop</a>. %s left."),
              ElementsAre("A <b>b. C</b> d.", "<a title=\"E. F\">Stop</a>.", "%s left."));
  EXPECT_THAT(sentences("猫だ。犬だ。", "ja"), ElementsAre("猫だ。", "犬だ。"));
  EXPECT_EQ(split_sentences("猫だ。犬だ。", masker, "ja").join({"Cat.", "Dog."}), "Cat. Dog.");
  EXPECT_EQ(split_sentences("<p>Cat. Dog.</p> ", masker, "").join({"猫。", "犬。"}), "<p>猫。犬。</p> ");
}

TEST(Sentences, LoseNothingAndLeaveNoPairHalfInASentence) {
  const Masker masker = masker_of_all();
  RandomStream random(3);
  for (int round = 0; round < 2000; ++round) {
    const std::string line = random_line(random);
    const SplitLine split = split_sentences(line, masker, "en");
    ASSERT_EQ(without_spaces(split.join(split.sentences)), without_spaces(line));
    const std::vector<Placeholder> found = masker.find(line);
    size_t begin = 0;
    for (size_t i = 0; i < split.sentences.size(); begin += split.sentences[i++].size()) {
      begin += split.gaps[i].size();
      const auto is_inside = [&](const Placeholder& each) {
        return each.begin >= begin && each.end <= begin + split.sentences[i].size();
      };
      for (const Placeholder& each : found)
        ASSERT_TRUE(!each.is_paired() || is_inside(each) == is_inside(found[each.partner])) << line;
    }
  }
}

}  // namespace
}  // namespace nmt
