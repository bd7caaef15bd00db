#include "text/masker.h"

#include <fmt/ranges.h>

#include <regex>

#include "base/random.h"
#include "base/utf8.h"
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
                                          "<",     "<p>",   "</p>"};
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

TEST(Masker, NoWordRunsIntoAnAddress) {
  const Masker masker = masker_of_all();
  EXPECT_EQ(masker.unmask(masker.mask("www.a.org %s"), "｟1/｠und｟2/｠er"), "www.a.org und%ser");
}

TEST(Masker, HostileLinesPassAndHostilePatternsAreRefused) {
  const Masker masker = masker_of_all();
  for (const std::string unit : {"<a ",       "<a b=\"",
                                 "<!--",      "{{",
                                 "%0",        "a",
                                 "a@",        "a.",
                                 "www.",      "http://.",
                                 "<b>",       "</b>",
                                 "\xff\x80",  "<a b>",
                                 "<a b c ",   "<a b=\"<\" ",
                                 "%a_",       "%ab%",
                                 "\\\\",      "&a",
                                 "http://a(", "{a, plural, b {",
                                 "{% ",       "1. ",
                                 "A. ",       ".\"",
                                 "<p>"}) {
    std::string line;
    while (line.size() < 60'000) line += unit;
    const MaskedLine masked = masker.mask(line);
    EXPECT_EQ(without_spaces(masker.unmask(masked, masked.text)), without_spaces(line)) << unit;
    LineSplitter(masker, {}, "en").into_sentences(line);
  }
  EXPECT_THAT(refusal([] { Masker({"(a+)+b"}).mask(std::string(100, 'a')); }), HasSubstr("takes too long"));
  EXPECT_THAT(refusal([] { Masker({"(a"}); }), HasSubstr("no regular expression"));
}

TEST(Masker, MatchesAPlaceholderWhole) {
  const Masker masker = masker_of_all();
  for (const std::string whole : {"<input disabled>",
                                  "<option selected>",
                                  "<my-box wide/>",
                                  "<a title=\"1 < 2\">",
                                  "<Größe>",
                                  "<!DOCTYPE html>",
                                  "<?xml version=\"1.0\"?>",
                                  "<!-- <b>old</b> -->",
                                  "&amp;",
                                  "&#160;",
                                  "&#x2026;",
                                  "&brand.name;",
                                  "%days%",
                                  "%user.name%",
                                  "%USER_ID%",
                                  "%PRODUCTNAME",
                                  "%count",
                                  "%<name>s",
                                  "%1$@",
                                  "%1$,.2f",
                                  "%(name)r",
                                  "%#@files@",
                                  "{ -brand }",
                                  "C:\\Program Files\\My App\\new.txt",
                                  "%L1",
                                  "\\n",
                                  "\\r\\n",
                                  "C:\\new\\table.txt",
                                  "{größe}",
                                  "{n, number, integer}",
                                  "{0:yyyy-MM-dd HH:mm}",
                                  "{{{html}}}",
                                  "{% if a %}",
                                  "{ $name }",
                                  "https://example.org/Münster",
                                  "https://ru.example.org/wiki/Москва",
                                  "https://example.org/wiki/Go_(game)",
                                  "https://ja.example.org/wiki/東京",
                                  "file:///tmp/a.txt",
                                  "józef@münchen.example"})
    EXPECT_EQ(masker.mask("See " + whole + ", please.").text, "See ｟1/｠, please.") << whole;
  for (const auto& [line, masked] : std::vector<std::pair<std::string, std::string>>{
           {"<Button primary>Go</Button>", "｟1｠ Go｟/1｠"},
           {"%sbold%s, %dx%d, %dpx and %d%%", "｟1/｠bold｟2/｠, ｟3/｠x｟4/｠, ｟5/｠px and ｟6/｠%%"},
           {"One\\ntwo R&amp;D", "One｟1/｠two R｟2/｠D"},
           {"https://example.org/aを見て", "｟1/｠を見て"}})
    EXPECT_EQ(masker.mask(line).text, masked);
  for (const char* line : {"Type <your name> here", "don&#39;t, it &apos;s M&uuml;nchen", "R&D; AT&T"})
    EXPECT_EQ(masker.mask(line).text, line);
}

TEST(Masker, TheBranchesOfAMessageAreText) {
  const Masker masker = masker_of_all();
  EXPECT_EQ(masker.mask("{n, plural, offset:1 =0 {none} one {{name}} other {# <b>pears</b>}} left").text,
            "｟1/｠none｟2/｠｟3/｠｟4/｠｟5/｠｟6｠ pears｟/6｠｟7/｠ left");
  EXPECT_EQ(masker.mask("{g, select, male {{n, plural, other {his}}} other {their}}").text,
            "｟1/｠｟2/｠his｟3/｠｟4/｠their｟5/｠");
  EXPECT_EQ(masker.mask("{n, plural, one {a pear # {x}").text, "{n, plural, one {a pear # ｟1/｠") << "never closed";
  const SplitLine split = LineSplitter({}, {}, "en").into_branches("Hi <b>you {n, plural, one {A. B} other {# C}}</b>");
  EXPECT_THAT(split.sentences, ElementsAre("Hi <b>you", "A. B", "# C"));
  EXPECT_EQ(split.join({"1 <b>2", "3", "4"}), "1 <b>2 {n, plural, one {3} other {4}}</b>");
}

TEST(Masker, TheRulesOfFormat2StayAsTheyWere) {
  const Masker old({"markup", "printf", "braces"}, {}, TextRules::kFormat2);
  EXPECT_EQ(old.mask("%user% &amp; <input disabled> {n, plural, one {a}}").text,
            "｟1/｠ser% &amp; <input disabled> {n, plural, one ｟2/｠}");
}

// `line` has a | wherever it should be split, in place of a space.
void expect_split(const std::string& language, const std::string& marked) {
  const std::string line = utf8::replace_all(marked, "|", " ");
  const SplitLine split = LineSplitter(masker_of_all(), {}, language).into_sentences(line);
  EXPECT_EQ(fmt::format("{}", fmt::join(split.sentences, "|")), marked) << language;
}

TEST(Sentences, EndWhereAReaderSeesAnEnd) {
  for (const char* line :
       {"Mr. Smith left.|Why?|It is 3.5 m.", "J. K. Rowling and George W. Bush met Sen. Flake at 5 p.m. Friday.",
        "She lives in the U.S.|He doesn't.", "The U.S. Senate, e.g. Its chair, is on St. John's Rd. No. 5.",
        "\"Is it open?\" asked the boy.|\"Is it?\" Tom asked.|\"No.\"|He left.",
        "See Fig. 3 and Vol. II by Acme Inc. Today.", "Enter Sheet1!A1 if a != b, or page?Id=3.",
        "1. Open the lid.|Wait... Tom is here.|(Really.)|2019 was hot.", "It was 2 to 1.|Nobody knew.",
        "One <b>a day.</b>|<i>Two</i> days.", "A <b>big dog. Cat</b> den.|<a title=\"Eye. Far\">Stop</a>.|%s left."})
    expect_split("en", line);
  for (const char* line : {"Er öffnet am 9. April wieder.|Das war 2018.|Bring Obst, z. B. Birnen bzw. Äpfel.",
                           "Heinrich VIII. König wohnt in der Hauptstr. Nr. 5 seit dem 3.10. Abends.",
                           "„Kommst du?“, fragte sie.|„Ja.“|Er wurde 3.|Dann ging er.", "Es endete 3:1.|Müller traf."})
    expect_split("de-AT", line);
  expect_split("fr", "M. Dupont dit : « Non. »|Il part.");
  expect_split("ru", "А. С. Пушкин жил на ул. Мойки.|Это так.");
  expect_split("hi", "यह घर है।|डॉ. राम यहाँ हैं।");
  expect_split("ko", "집이다.|개도 있다.");
  expect_split("", "Dr. Who kommt am 9. April.|The end.");
}

TEST(Sentences, EndAtBlockTagsWhetherOrNotTheModelMasksThem) {
  for (const Masker& masker : {masker_of_all(), Masker()}) {
    const LineSplitter splitter(masker, {}, "en");
    const SplitLine split =
        splitter.into_sentences("<ul><li>red <b>pears</b></li><LI class=\"a\">Go. Now<br>Stop<br>it</li></ul>");
    EXPECT_THAT(split.sentences, ElementsAre("red <b>pears</b>", "Go.", "Now", "Stop<br>it"));
    EXPECT_EQ(split.join({"1", "2", "3", "4"}), "<ul><li>1</li><LI class=\"a\">2 3<br>4</li></ul>");
    EXPECT_THAT(splitter.into_sentences("Give <option> a value").sentences, testing::SizeIs(1));
  }
}

TEST(Sentences, AreJoinedAsTheirScriptWants) {
  const LineSplitter splitter(masker_of_all(), {}, "ja");
  EXPECT_THAT(splitter.into_sentences("猫だ。「犬だ。」と言った。").sentences,
              ElementsAre("猫だ。", "「犬だ。」と言った。"));
  EXPECT_EQ(splitter.into_sentences("猫だ。犬だ。").join({"Cat.", "Dog."}), "Cat. Dog.");
  EXPECT_EQ(splitter.into_sentences("<p>Cat. Dog.</p> ").join({"猫。", "犬。"}), "<p>猫。犬。</p> ");
}

TEST(Sentences, OneThatIsTooLongIsHalvedAtAClauseOutsideItsPlaceholders) {
  const LineSplitter splitter(masker_of_all(), {}, "en");
  const auto is_too_long = [](std::string_view text) { return text.size() > 24; };
  SplitLine split = splitter.into_sentences(" Short. One two three four, five six <a title=\"x, y\"/> seven. ");
  ASSERT_TRUE(splitter.shorten(split, is_too_long));
  EXPECT_THAT(split.sentences, ElementsAre("Short.", "One two three four,", "five six", "<a title=\"x, y\"/> seven."));
  EXPECT_EQ(split.join({"1", "2", "3", "4"}), " 1 2 3 4 ");
  EXPECT_FALSE(splitter.shorten(split, is_too_long));
}

TEST(Sentences, LoseNothingAndLeaveNoPairHalfInASentence) {
  const Masker masker = masker_of_all();
  const LineSplitter splitter(masker, {}, "en");
  RandomStream random(3);
  for (int round = 0; round < 2000; ++round) {
    const std::string line = random_line(random);
    const SplitLine split = splitter.into_sentences(line);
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
