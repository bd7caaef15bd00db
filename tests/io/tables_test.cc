#include <fmt/ranges.h>

#include "base/random.h"
#include "base/utf8.h"
#include "io/read_pairs.h"

namespace nmt {
namespace {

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
    ASSERT_EQ(read_pairs("a.csv", text), expected) << seed;
  }
}

TEST(Csv, FindsItsColumnsOrSaysWhyNot) {
  const std::string three = "id,de,en,fr\n1,Hund,dog,chien\n";
  EXPECT_THAT(read_pairs("a.csv", three, {"en", "de"}), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_pairs("a.csv", three, {.source_column = "FR", .target_column = "2"}), ElementsAre("chien|Hund"));
  EXPECT_THAT(refusal([&] { read_pairs("a.csv", three); }), HasSubstr("to two of: id, de, en, fr"));
  EXPECT_THAT(read_pairs("a.csv", "ID;Translation;Source;Note\n7;Hund;dog;\n"), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_pairs("a.csv", "de,en\nHund,dog\n", {"en"}), ElementsAre("dog|Hund"));
  EXPECT_THAT(read_pairs("a.csv", ",dog,Hund,\n,cat,Katze,\n"), ElementsAre("dog|Hund", "cat|Katze"));
  EXPECT_THAT(read_pairs("a.csv", "dog,Hund\ncat,Katze\na, b,c\n\"open,d\n"),
              ElementsAre("dog|Hund", "cat|Katze", "bad", "bad"));
  EXPECT_THAT(refusal([] { read_pairs("a.csv", "chien,dog,Hund\n"); }),
              AllOf(HasSubstr("3 columns, and no header"), HasSubstr("1 (chien), 2 (dog), 3 (Hund)")));
  EXPECT_THAT(read_pairs("a.csv", "\"a\", \"b, c\" \n"), ElementsAre("a|b, c"));
  EXPECT_THAT(refusal([] { read_pairs("a.csv", "a, b;c\n"); }), HasSubstr("commas or semicolons"));
  EXPECT_THAT(read_pairs("a.csv", "sep=;\na, b;c\n"), ElementsAre("a, b|c"));
  EXPECT_THAT(read_pairs("a.csv", "a, b\tc\n"), ElementsAre("a, b|c"));
}

TEST(Jsonl, TakesNestedAndFlatObjects) {
  const std::string nested =
      "{\"id\": \"0\", \"translation\": {\"de\": \"Hund\\n\\u00e4\", \"en\": \"dog\"}}\n\n{\"translation\": {\"en\": "
      "\"cat\", \"de\": null}}\n";
  EXPECT_THAT(read_pairs("a.jsonl", nested, {"en", "de"}), ElementsAre("dog|Hund ä", "cat|"));
  EXPECT_THAT(read_pairs("a.jsonl", nested, {"de"}), ElementsAre("Hund ä|dog", "|cat"));
  EXPECT_THAT(refusal([&] { read_pairs("a.jsonl", nested); }), HasSubstr("translation.de, translation.en"));
  EXPECT_THAT(read_pairs("a.jsonl", R"({"tgt": "Hund", "src": "dog", "score": 1})"), ElementsAre("dog|Hund"));
  EXPECT_THAT(refusal([] { read_pairs("a.json", "[\n{\"src\": \"a\"}\n]"); }),
              HasSubstr("line 1: not a whole JSON object"));
}

TEST(Jsonl, FindsKeysAtAnyDepthAndInLaterObjects) {
  EXPECT_THAT(read_pairs("a.jsonl", R"({"data": {"pair": {"lgg": "b", "eng": "a"}}})", {"en", "lgg"}),
              ElementsAre("a|b"));
  EXPECT_THAT(read_pairs("a.jsonl", R"({"source": {"text": "a", "lang": "en"}, "target": {"text": "b", "lang": "de"}})",
                         {"de", "en"}),
              ElementsAre("b|a"));
  EXPECT_THAT(read_pairs("a.jsonl", R"({"source": "a", "target": "b", "meta": {"source": "the web"}})"),
              ElementsAre("a|b"));
  EXPECT_THAT(read_pairs("a.jsonl", R"({"x": {"p": "a", "q": "b"}})", {.source_column = "q", .target_column = "x.p"}),
              ElementsAre("b|a"));
  EXPECT_THAT(read_pairs("a.jsonl", "{\"src\": \"a\"}\n{\"src\": \n{\"src\": \"b\", \"tgt\": \"c\"}\n"),
              ElementsAre("a|", "bad", "b|c"));
}

// A letter for each column: sentences in English, German and French, terms, numbers, keys, people's names, labels, and
// the codes of the first two languages.
std::string cell_of(char kind, int row) {
  const std::string word = {static_cast<char>('a' + row % 26), static_cast<char>('a' + row / 26), 'x'};
  const std::map<char, std::string> cells = {{'e', "This is the " + word + "."},
                                             {'g', "Das ist das " + word + "."},
                                             {'f', "Ce n'est que " + word + "."},
                                             {'t', word},
                                             {'T', "z" + word},
                                             {'n', std::to_string(row + 1)},
                                             {'k', "menu_" + word},
                                             {'p', "Anna M" + word},
                                             {'l', row % 2 == 0 ? "news" : "web"},
                                             {'1', "en"},
                                             {'2', "de"}};
  return cells.at(kind);
}

struct TableCase {
  std::vector<std::string> titles;
  std::string kinds;
  ReadOptions options;
  std::string expected;  // The kinds of the source and the target, or else a part of the refusal.
};

std::string write_table(const TableCase& table, const std::string& ending) {
  const std::string separator = ending == "tsv" ? "\t" : ";";
  std::string text =
      table.titles.empty() || ending == "jsonl" ? "" : fmt::format("{}\n", fmt::join(table.titles, separator));
  for (int row = 0; row < 40; ++row) {
    std::vector<std::string> cells;
    for (size_t i = 0; i < table.kinds.size(); ++i) {
      const std::string cell = cell_of(table.kinds[i], row);
      cells.push_back(ending == "jsonl" ? fmt::format(R"("{}": "{}")", table.titles[i], cell) : cell);
    }
    text += ending == "jsonl" ? fmt::format("{{{}}}\n", fmt::join(cells, ", "))
                              : fmt::format("{}\n", fmt::join(cells, separator));
  }
  return text;
}

void check_tables(const std::vector<TableCase>& cases, const std::vector<std::string>& endings) {
  for (const TableCase& table : cases) {
    for (const std::string& ending : endings) {
      const std::string text = write_table(table, ending);
      SCOPED_TRACE(ending + ": " + text.substr(0, 100));
      std::vector<std::string> pairs;
      const std::string why = refusal([&] { pairs = read_pairs("a." + ending, text, table.options); });
      if (table.expected.size() > 2) {
        EXPECT_THAT(why, HasSubstr(table.expected));
        continue;
      }
      EXPECT_EQ(pairs.size(), 40) << why;
      EXPECT_EQ(pairs.empty() ? "" : pairs[0], cell_of(table.expected[0], 0) + "|" + cell_of(table.expected[1], 0));
    }
  }
}

TEST(Columns, TheUsersLanguagesWinInEveryFormat) {
  check_tables({{{"English", "German"}, "eg", {"de", "en"}, "ge"},
                {{"Source (en)", "Target (de)"}, "eg", {"de", "en"}, "ge"},
                {{"Source (en)", "Target"}, "eg", {"de", "en"}, "ge"},
                {{"en", "de"}, "eg", {"", "en"}, "ge"},
                {{"eng", "hau", "fra"}, "egf", {"ha", "en"}, "ge"},
                {{"en", "ha"}, "eg", {"hau", "eng"}, "ge"},
                {{"sentence_eng_Latn", "sentence_deu_Latn"}, "eg", {"de", "en"}, "ge"},
                {{"en", "lgg"}, "eg", {"lgg", "en"}, "ge"},
                {{"sylheti", "english"}, "ge", {"en", "syl"}, "eg"},
                {{"sylheti", "english"}, "Tt", {"en", "syl"}, "tT"},
                {{"Angličtina", "Čeština"}, "eg", {"cs", "en"}, "ge"},
                {{"en", "Portuguese (Portugal)", "Portuguese (Brazil)"}, "egf", {"en", "pt-BR"}, "ef"},
                {{"en", "zh-Hans", "zh_Hant"}, "egf", {"en", "zh-TW"}, "ef"},
                {{"de-DE", "de-CH"}, "eg", {"de-CH", "de"}, "ge"},
                {{"id", "en", "de"}, "gef", {"id", "en"}, "ge"},
                {{"id", "Indonesian", "English"}, "nge", {"en", "id"}, "eg"},
                {{"sourceLang", "targetLang", "sourceString", "targetString"}, "12eg", {"de", "en"}, "ge"},
                {{"en", "de"}, "eg", {"en", "fr"}, "known to be in 'fr'"},
                {{"Source (en)", "Target (de)"}, "eg", {"en", "fr"}, "known to be in 'fr'"},
                {{"en", "pt-PT", "pt-BR"}, "egf", {"en", "pt"}, "several columns in 'pt'"},
                {{"en", "de"}, "eg", {"de", "en", false, "en", "de"}, "named as the source"}},
               {"csv", "tsv", "jsonl"});
}

TEST(Columns, NumbersKeysNamesAndLabelsAreNoText) {
  check_tables({{{"No", "Source", "Übersetzung"}, "neg", {}, "eg"},
                {{"source", "en", "de"}, "leg", {"en"}, "eg"},
                {{"source", "target", "source_text", "target_text"}, "12eg", {}, "eg"},
                {{"By", "Source", "Xyz"}, "peg", {}, "eg"},
                {{"No", "English"}, "ne", {"en", "no"}, "known to be in 'no'"},
                {{"ID", "English"}, "te", {}, "to two of: "},
                {{"English", "Comment"}, "eg", {}, "to two of: "},
                {{"source", "translation"}, "pg", {}, "names in the other"},
                {{"a", "b", "c"}, "neg", {.source_column = "a", .target_column = "c"}, "ng"},
                {{"en", "de", "fr"}, "egf", {.source_column = "en", .target_column = "it"}, "no one column 'it'"}},
               {"csv", "tsv", "jsonl"});
}

TEST(Columns, TheLeftOfTwoTextsIsTheSource) {
  check_tables({{{"Nr", "Englisch", "Deutsch"}, "neg", {}, "eg"},
                {{"No", "English", "Swiss German"}, "neg", {}, "eg"},
                {{"Nr", "Satz", "Wiedergabe"}, "neg", {}, "eg"},
                {{"", "foo", "bar"}, "neg", {}, "eg"},
                {{"ID", "en", "de", "To"}, "tegp", {}, "eg"},
                {{"key", "en", "de", "comment"}, "ktTe", {}, "tT"},
                {{"ibo", "yor"}, "eg", {}, "eg"},
                {{"text_a", "text_b"}, "eg", {}, "eg"},
                {{}, "nengl", {}, "eg"},
                {{}, "kpeg", {}, "eg"},
                {{}, "egf", {.source_column = "3", .target_column = "1"}, "fe"},
                {{}, "eg", {.source_column = "2", .target_column = "1"}, "ge"},
                {{"en", "de", "no"}, "egf", {}, "to two of: en, de, no"},
                {{}, "egf", {}, "3 columns, and no header"},
                {{}, "ne", {}, "no two columns of text"},
                {{}, "ke", {}, "no two columns of text"},
                {{}, "pe", {}, "names in the other"}},
               {"csv", "tsv"});
}

TEST(Columns, OneOfTwoBareOnesMayRepeat) {
  std::string table;
  for (int row = 0; row < 40; ++row) table += fmt::format("This is the line number {}.\tgut\n", row);
  EXPECT_EQ(read_pairs("a.tsv", table).back(), "This is the line number 39.|gut");
}

TEST(Columns, AShortFirstPairIsNoHeader) {
  const std::string rest = write_table({{}, "eg"}, "tsv");
  for (const std::string row : {"Yes\tJa", "yes\tja", "Ja\tSi", "It\tEs", "No\tNon", "German\tAllemand", "cat\tKatze",
                                "Translation\tÜbersetzung", "Output\tAusgabe", "Hello\tHallo\nja\tsi"}) {
    const std::string table = fmt::format("{}\n{}", row, rest);
    EXPECT_EQ(read_pairs("a.tsv", table).front(), utf8::replace_all(row.substr(0, row.find('\n')), "\t", "|"));
    EXPECT_EQ(languages_in("a.tsv", table), ">") << row;
  }
}

TEST(Columns, TitlesNameTheLanguages) {
  EXPECT_EQ(languages_in("a.tsv", "eng\thau\na\tb\n"), "en>ha");
  EXPECT_EQ(languages_in("a.csv", "No,en-US,Deutsch\n1,a,b\n"), "en>de");
  EXPECT_EQ(languages_in("a.csv", "en_US,en_GB\na,b\n"), "en-us>en-gb");
}

TEST(Columns, JoinedFilesKeepTheirDirection) {
  EXPECT_THAT(read_pairs("a.csv", "en,de\ndog,Hund\nen,de\ncat,Katze\nde,en\nMaus,mouse\n"),
              ElementsAre("dog|Hund", "cat|Katze", "mouse|Maus"));
}

TEST(Columns, ARowWithAStraySeparatorIsNotShifted) {
  EXPECT_THAT(read_pairs("a.csv", "n,en,de\n1,a,b\n2,c, d,e\n3,f,g\n"), ElementsAre("a|b", "bad", "f|g"));
  EXPECT_EQ(read_pairs("a.tsv", repeated("a\tb\t\n", 100) + "c\td\te\n").back(), "bad");
}

}  // namespace
}  // namespace nmt
