#include <gmock/gmock.h>

#include "segments/html_text.h"
#include "support/made_up_translations.h"

namespace nmt {
namespace {

using testing::ElementsAre;

SegmentRules message_rules(bool model_keeps_codes) { return {model_keeps_codes, variables_of_messages({}), true}; }

MadeUpModel from_table(std::map<std::string, std::string> table) {
  return [table = std::move(table)](const std::string& line) { return table.at(line); };
}

TEST(Segment, LinesColumnsAndTheSpacesAroundThemStay) {
  const Segment segment({.text = "\n  -a, --all    show all\r\nname:\t%s \n"}, message_rules(true));
  EXPECT_THAT(segment.lines(), ElementsAre("-a, --all", "show all", "name:"));
  EXPECT_EQ(translated_by(in_capitals, segment).text.text, "\n  -A, --ALL    SHOW ALL\r\nNAME:\t%s \n");
}

TEST(Segment, ATabStaysInAnyText) {
  EXPECT_THAT(Segment({.text = "Name:\tprinter   one"}, {}).lines(), ElementsAre("Name:", "printer   one"));
}

TEST(Segment, BlocksAreTranslatedApartByAModelWithoutPlaceholders) {
  const Segment segment({.text = "<tr><td>red</td><td>a <b>car</b></td></tr>"}, message_rules(false));
  EXPECT_THAT(segment.lines(), ElementsAre("red", "a car", "car"));
  EXPECT_EQ(translated_by(in_capitals, segment).text.text, "<tr><td>RED</td><td>A <b>CAR</b></td></tr>");
}

TEST(Html, OnlyEntitiesForLettersAreWrittenOutAndNoneInATag) {
  EXPECT_EQ(with_letters_for_entities(
                "Tom&#39;s caf&eacute; &Uuml;&szlig;&#xE9; &amp;&#60;&nbsp;&#99999999999;&uml; <a b='&#39;'>&"),
            "Tom's café Üßé &amp;&#60;&nbsp;&#99999999999;&uml; <a b='&#39;'>&");
}

TEST(Segment, AParagraphThatWasWrappedIsTranslatedWholeAndWrappedAgain) {
  const Segment segment({.text = "This program is free software, and you are\nwelcome to share it.\nNext."},
                        message_rules(true));
  EXPECT_THAT(segment.lines(), ElementsAre("This program is free software, and you are welcome to share it.", "Next."));
  EXPECT_EQ(translated_by(in_capitals, segment).text.text,
            "THIS PROGRAM IS FREE SOFTWARE, AND YOU ARE\nWELCOME TO SHARE IT.\nNEXT.");
}

TEST(Segment, AModelWithoutPlaceholdersGetsNumbersAndPhrases) {
  const Segment segment({.text = "Click <b>Save</b> to keep {count} files."}, message_rules(false));
  const Filling filling =
      translated_by(from_table({{"Click Save to keep 731 files.", "Um 731 Dateien zu behalten, auf Speichern klicken."},
                                {"Save", "speichern."}}),
                    segment);
  EXPECT_EQ(filling.text.text, "Um {count} Dateien zu behalten, auf <b>Speichern</b> klicken.");
  EXPECT_THAT(filling.assessment.checks, testing::IsEmpty());
}

TEST(Segment, APairStandsAroundWholeWordsInAnyScript) {
  const Filling filling = translated_by(from_table({{"Run tests now", "Протест и тесты"}, {"tests", "тест"}}),
                                        Segment({.text = "Run <b>tests</b> now"}, message_rules(false)));
  EXPECT_EQ(filling.text.text, "Протест и <b>тесты</b>");
}

TEST(Segment, ALostVariableIsPutBackAndReported) {
  const Filling filling = translated_by([](const std::string&) { return "eins zwei drei"; },
                                        Segment({.text = "one %s two three"}, message_rules(false)));
  EXPECT_EQ(filling.text.text, "eins %s zwei drei");
  EXPECT_THAT(filling.assessment.checks, ElementsAre(Check{Check::Kind::kCodes}));
}

TEST(Segment, CodesMoveOnlyWhereTheyMay) {
  const auto swapped = from_table({{"｟1/｠ of ｟2/｠", "｟2/｠ no ｟1/｠"}});
  const auto translation_of = [&](const char* message, bool keeps_order) {
    return translated_by(swapped, Segment({.text = message}, message_rules(true), keeps_order)).text.text;
  };
  EXPECT_EQ(translation_of("%1$s of %2$d", false), "%2$d no %1$s");
  EXPECT_EQ(translation_of("%1$s of %2$d", true), "%1$s no %2$d");
  EXPECT_EQ(translation_of("%s of %d", false), "%s no %d");
  EXPECT_EQ(translation_of("$(NAME) of :min", false), ":min no $(NAME)");
}

// Random pairs, nested and over several lines.
MarkedText random_marked_text(RandomStream& random) {
  MarkedText marked;
  std::vector<std::string> open;
  for (int step = 0; step < 14 || !open.empty(); ++step) {
    const std::string name = std::to_string(step);
    const uint64_t choice = step < 14 ? random.below(8) : 1;
    if (choice == 0)
      marked.add_code({.kind = InlineCode::Kind::kOpening, .pairing = open.emplace_back(name), .native = "(" + name});
    if (choice == 1 && !open.empty()) {
      marked.add_code({.kind = InlineCode::Kind::kClosing, .pairing = open.back(), .native = ")" + open.back()});
      open.pop_back();
    }
    if (choice == 2) marked.add_code({.native = "x" + name});
    if (choice > 2) marked.text += std::array{"größe ", "word", " 731 ", "\n", "犬 ｟1｠"}[choice - 3];
  }
  return marked;
}

TEST(Segment, WhateverAModelWritesEachCodeComesBackOnceAndWellNested) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    RandomStream random(seed);
    const MarkedText source = random_marked_text(random);
    const MarkedText result = translated_by(careless_model(seed), Segment(source, message_rules(seed % 2 == 0))).text;
    std::multiset<std::string> expected;
    for (const InlineCode& code : source.codes) expected.insert(code.native);
    std::multiset<std::string> found;
    std::vector<std::string> open;
    for (const InlineCode& code : result.codes) {
      found.insert(code.native);
      ASSERT_EQ(utf8::boundary_from(result.text, code.place), code.place) << seed;
      if (code.native[0] == '(') open.push_back(code.native.substr(1));
      if (code.native[0] != ')') continue;
      ASSERT_TRUE(!open.empty() && open.back() == code.native.substr(1)) << seed;
      open.pop_back();
    }
    ASSERT_EQ(found, expected) << seed;
    ASSERT_TRUE(std::ranges::is_sorted(result.codes, {}, &InlineCode::place)) << seed;
    ASSERT_EQ(std::ranges::count(result.text, '\n'), std::ranges::count(source.text, '\n')) << seed;
  }
}

}  // namespace
}  // namespace nmt
