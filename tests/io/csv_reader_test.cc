#include <fmt/ranges.h>

#include "base/random.h"
#include "base/utf8.h"
#include "io/pair_reader.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// Each pair as "source|target".
std::vector<std::string> read_table(const std::string& name, const std::string& content,
                                    const ReadOptions& options = {}) {
  const Scratch scratch;
  PairReader reader({.source = scratch.write(name, content), .reading = options});
  std::vector<std::string> pairs;
  for (TextPair pair; reader.next(pair);)
    pairs.push_back(pair.has_two_columns ? pair.source + "|" + pair.target : "bad");
  return pairs;
}

TEST(Csv, GivesBackAnyCellsHoweverTheyAreQuoted) {
  const std::vector<std::string> parts = {"a", "猫", ",", ";", "\"", "x y", "p\r\nq", "'", "1,5"};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomStream random(seed);
    const std::string separator = seed % 2 == 0 ? "," : ";";
    std::string text = seed % 3 == 0 ? "" : fmt::format("My glossary{0}\r\n{0}\r\nEnglish{0}German\r\n", separator);
    std::vector<std::string> expected;
    for (int row = 0; row < 100; ++row) {
      std::array<std::string, 2> cells;
      for (std::string& cell : cells) {
        for (uint64_t left = 1 + random.below(6); left > 0; --left) cell += parts[random.below(parts.size())];
      }
      expected.push_back(utf8::replace_all(cells[0] + "|" + cells[1], "\r\n", " "));
      for (std::string& cell : cells) {
        if (seed % 5 == 0 || cell.find_first_of(separator + "\"\n") != std::string::npos)
          cell = "\"" + utf8::replace_all(cell, "\"", "\"\"") + "\"";
      }
      text += fmt::format("{}\r\n{}", fmt::join(cells, separator), random.below(9) == 0 ? separator + "\r\n\r\n" : "");
    }
    ASSERT_EQ(read_table("a.csv", text), expected) << seed;
  }
}

TEST(Csv, FindsItsColumnsOrSaysWhyNot) {
  const std::string three = "id,de,en,fr\n1,Hund,dog,chien\n";
  EXPECT_THAT(read_table("a.csv", three, {"en", "de"}), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_table("a.csv", three, {.source_column = "FR", .target_column = "2"}), ElementsAre("chien|Hund"));
  EXPECT_THAT(refusal([&] { read_table("a.csv", three); }), HasSubstr("to two of: id, de, en, fr"));
  EXPECT_THAT(read_table("a.csv", "ID;Translation;Source;Note\n7;Hund;dog;\n"), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_table("a.csv", "de,en\nHund,dog\n", {"en"}), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_table("a.csv", ",dog,Hund,\n,cat,Katze,\n"), ElementsAre("dog|Hund", "cat|Katze"));
  EXPECT_THAT(read_table("a.csv", "dog,Hund\ncat,Katze\na, b,c\n\"open,d\n"),
              ElementsAre("dog|Hund", "cat|Katze", "bad", "bad"));
  EXPECT_THAT(refusal([] { read_table("a.csv", "1,dog,Hund\n"); }), HasSubstr("3 columns, and no header"));
  EXPECT_THAT(refusal([] { read_table("a.csv", "a, b;c\n"); }), HasSubstr("commas or semicolons"));
  EXPECT_THAT(read_table("a.csv", "sep=;\na, b;c\n"), ElementsAre("a, b|c"));
  EXPECT_THAT(read_table("a.csv", "a, b\tc\n"), ElementsAre("a, b|c"));
}

TEST(Jsonl, TakesNestedAndFlatObjects) {
  const std::string nested =
      "{\"id\": \"0\", \"translation\": {\"de\": \"Hund\\n\\u00e4\", \"en\": \"dog\"}}\n\n{\"translation\": {\"en\": "
      "\"cat\", \"de\": null}}\n";
  EXPECT_THAT(read_table("a.jsonl", nested, {"en", "de"}), ElementsAre("dog|Hund ä", "cat|"));
  EXPECT_THAT(read_table("a.jsonl", nested, {"de"}), ElementsAre("Hund ä|dog", "|cat"));
  EXPECT_THAT(refusal([&] { read_table("a.jsonl", nested); }), HasSubstr("unclear which"));
  EXPECT_THAT(read_table("a.jsonl", R"({"tgt": "Hund", "src": "dog", "score": 1})"), ElementsAre("dog|Hund"));
  EXPECT_THAT(refusal([] { read_table("a.json", "[\n{\"src\": \"a\"}\n]"); }),
              HasSubstr("line 1: not a whole JSON object"));
}

TEST(Xliff, BothVersionsGiveTheirSegmentsWithTheirCodes) {
  const std::string first = R"(<xliff version="1.2"><file source-language="en-US" target-language="de-DE"><body><group>
<trans-unit><source>A <g id="1">b <x id="2"/></g> <bpt id="3">&lt;i></bpt>c<ept id="3">&lt;/i></ept></source><seg-source>no</seg-source>
<target><mrk mtype="seg"><bpt id="3">&lt;i></bpt>C<ept id="3"/> <g id="1"><x id="2"/> B</g></mrk></target>
<alt-trans><source>no</source><target>no</target></alt-trans><note>no</note></trans-unit></group>
<trans-unit translate="no"><source>no</source><target>no</target></trans-unit>
<trans-unit><source>d</source><target state="needs-translation">d</target></trans-unit></body></file></xliff>)";
  const std::string second =
      R"(<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file><unit>
<m:matches><m:match><source>no</source><target>no</target></m:match></m:matches><originalData><data>no</data></originalData>
<segment><source>A <pc id="1">b <ph id="2"/></pc> <sc id="3"/><cp hex="63"/><ec startRef="3"/></source>
<target><sc id="3"/>C<ec startRef="3"/> <pc id="1"><ph id="2"/> B</pc></target></segment>
<ignorable><source>no</source></ignorable><segment><source>d</source></segment></unit></file></xliff>)";
  for (const std::string& text : {first, second}) {
    EXPECT_THAT(read_table("a.xlf", text, {.placeholders = true}),
                ElementsAre("A ｟1｠b ｟2/｠｟/1｠ ｟3｠c｟/3｠|｟3｠C｟/3｠ ｟1｠｟2/｠ B｟/1｠", "d|"));
    EXPECT_THAT(read_table("a.xliff", text, {"de", "en"}), ElementsAre("C  B|A b  c", "|d"));
  }
}

}  // namespace
}  // namespace nmt
