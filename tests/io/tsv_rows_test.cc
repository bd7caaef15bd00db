#include "base/random.h"
#include "base/utf8.h"
#include "io/pair_reader.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// Source and target in turn; a row without two columns has "?" for its target.
std::vector<std::string> cells_of(const std::string& text, std::string* log = nullptr) {
  const Scratch scratch;
  testing::internal::CaptureStderr();
  PairReader reader({scratch.write("a.tsv", text)});
  std::vector<std::string> cells;
  for (TextPair pair; reader.next(pair);)
    cells.insert(cells.end(), {pair.source, pair.has_two_columns ? pair.target : "?"});
  const std::string logged = testing::internal::GetCapturedStderr();
  if (log != nullptr) *log = logged;
  return cells;
}

std::vector<std::string> random_cells(RandomStream& random, const std::vector<std::string>& parts) {
  std::vector<std::string> cells(200);
  for (std::string& cell : cells) {
    for (uint64_t left = 1 + random.below(5); left > 0; --left) cell += parts[random.below(parts.size())];
  }
  return cells;
}

TEST(Tsv, ASpreadsheetsFileGivesItsCells) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomStream random(seed);
    std::vector<std::string> cells = random_cells(random, {"x", "y z", "\"", ",", seed % 2 == 0 ? "a\nb" : "a\tb"});
    const char* needs_quotes = std::array{"\"\n\t", "\"\n\t,", "xy\",a"}[seed % 3];
    std::string text = seed % 4 == 0 ? "Glossary\t\r\n\t\r\nEnglish\tDeutsch\r\n" : "";
    for (size_t i = 0; i < cells.size(); ++i) {
      const bool is_quoted = cells[i].find_first_of(needs_quotes) != std::string::npos;
      text +=
          (is_quoted ? '"' + utf8::replace_all(cells[i], "\"", "\"\"") + '"' : cells[i]) + (i % 2 == 0 ? "\t" : "\r\n");
      cells[i] = utf8::replace_all(utf8::replace_all(cells[i], "\n", " "), "\t", " ");
    }
    ASSERT_EQ(cells_of(text), cells) << seed;
  }
}

TEST(Tsv, APlainFileKeepsItsQuotes) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomStream random(seed);
    const std::vector<std::string> cells = random_cells(random, {"x", "y z", "\"", ",", "\"w\""});
    std::string text;
    for (size_t i = 0; i < cells.size(); ++i) text += cells[i] + (i % 2 == 0 ? "\t" : "\n");
    ASSERT_EQ(cells_of(text), cells) << seed;
  }
}

TEST(Tsv, QuotesThatMayBeEitherStayAndGetAWarning) {
  std::string log;
  EXPECT_THAT(cells_of("\"Go.\"\t\"Geh.\"\nb\tc\n", &log), ElementsAre("\"Go.\"", "\"Geh.\"", "b", "c"));
  EXPECT_THAT(log, HasSubstr("warning: there are quotes around 2 cells"));
  cells_of("\"Go.\"\t\"Geh.\"\nHe said \"go\".\tc\n", &log);
  EXPECT_EQ(log, "");
}

TEST(Tsv, TheFirstQuotesMayComeLate) {
  std::string text;
  for (int row = 0; row < 30'000; ++row) text += "a\tb\n";
  EXPECT_EQ(cells_of(text + "a\t\"\"\"b\"\"\"\n").back(), "\"b\"");
}

TEST(Tsv, OnlyTitlesOfTwoDifferentColumnsAreAHeader) {
  for (const std::string row : {"en\tde", "en-US\tde_DE", "Source\tTarget", "source_text\ttarget text",
                                "Englisch\tDeutsch", "English (US)\tFrançais", "\"Source (en)\"\t\"Translation\""})
    EXPECT_THAT(cells_of(row + "\na\tb\n"), ElementsAre("a", "b")) << row;
  for (const std::string row : {"English\tEnglisch", "It is\tEs ist", "Source code\tQuellcode", "Original\tOriginal"})
    EXPECT_EQ(cells_of(row + "\na\tb\n").size(), 4) << row;
}

}  // namespace
}  // namespace nmt
