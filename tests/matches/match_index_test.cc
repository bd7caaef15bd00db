#include "matches/match_index.h"

#include <numeric>

#include "base/random.h"
#include "matches/translation_memory.h"
#include "support/scratch.h"

namespace nmt {
namespace {

double plain_closeness(const MatchWords& one, const MatchWords& other) {
  std::vector distance(one.size() + 1, std::vector<size_t>(other.size() + 1));
  for (size_t i = 0; i <= one.size(); ++i) {
    for (size_t j = 0; j <= other.size(); ++j) {
      distance[i][j] = i == 0 || j == 0 ? i + j
                                        : std::min({distance[i - 1][j] + 1, distance[i][j - 1] + 1,
                                                    distance[i - 1][j - 1] + (one[i - 1] != other[j - 1] ? 1 : 0)});
    }
  }
  const size_t longer = std::max(one.size(), other.size());
  return static_cast<double>(longer - distance.back().back()) / static_cast<double>(longer);
}

TEST(MatchIndex, FindsWhatAnExhaustiveSearchDoes) {
  RandomStream random(1);
  const auto word = [&] { return static_cast<uint32_t>(random.below(1 + random.below(300))); };
  std::vector<MatchWords> lines;
  for (size_t i = 0; i < 700; ++i) {
    MatchWords line = i % 5 == 0 ? MatchWords(1 + random.below(12)) : lines[random.below(i)];
    if (i % 5 == 0) std::ranges::generate(line, word);
    for (uint64_t edits = random.below(6); edits > 0; --edits) {
      const auto at = line.begin() + static_cast<int64_t>(random.below(line.size()));
      const uint64_t kind = random.below(3);
      kind == 0                       ? void(*at = word())
      : kind == 1 || line.size() == 1 ? void(line.insert(at, word()))
                                      : void(line.erase(at));
    }
    lines.push_back(line);
  }
  const MatchIndex index({lines.begin(), lines.begin() + 500});
  int matched = 0;
  for (uint32_t line = 400; line < lines.size(); ++line) {
    std::optional<std::pair<double, uint32_t>> best;
    for (uint32_t unit = 0; unit < 500; ++unit) {
      const std::pair own{plain_closeness(lines[line], lines[unit]), unit};
      if (unit != line && own.first >= 0.6) best = std::max(own, best.value_or(own));
    }
    const auto found = index.closest(lines[line], [&](uint32_t unit) { return unit != line; });
    EXPECT_EQ(found ? std::optional(std::pair{found->closeness, found->unit}) : std::nullopt, best) << line;
    matched += best ? 1 : 0;
  }
  EXPECT_THAT(matched, AllOf(testing::Gt(100), testing::Lt(290)));
}

const std::vector<TextPair> kUnits = {
    {"Open the file.", "Alt."},
    {"Open the file.", "Öffnen Sie die Datei."},
    {"Press ｟1｠Save｟/1｠ or ｟2｠Quit｟/2｠.", "｟2｠Ende｟/2｠ oder ｟1｠Sichern｟/1｠ drücken."},
    {"See <b>this</b> page.", "Siehe diese Seite."}};

TEST(TranslationMemory, AnExactMatchIsTheLastAndHasTheNewLinesTags) {
  const TranslationMemory memory(kUnits, {});
  EXPECT_EQ(memory.find("  Open the file. ").exact, "  Öffnen Sie die Datei. ");
  EXPECT_EQ(memory.find("Press <b>Save</b> or <a href=\"q\">Quit</a>.").exact,
            "<a href=\"q\">Ende</a> oder <b>Sichern</b> drücken.");
  EXPECT_EQ(memory.find("Press Save or Quit.").exact, "Ende oder Sichern drücken.");
  EXPECT_EQ(memory.find("See <b>this</b> page.").exact, "Siehe diese Seite.");
}

TEST(TranslationMemory, OtherCaseSignsOrPlacesOfTagsMakeACloseMatch) {
  const TranslationMemory memory(kUnits, {});
  for (const char* line : {"open the file", "Open the <b>file</b>.", "See <i>this</i> page."}) {
    EXPECT_EQ(memory.find(line).exact, std::nullopt) << line;
    EXPECT_EQ(memory.find(line).closeness, 1) << line;
  }
  EXPECT_DOUBLE_EQ(memory.find("Open the old file.").closeness, 0.75);
  EXPECT_EQ(memory.find("Shut that old file.").close, nullptr);
}

TEST(TranslationMemory, NoCodeOrVariableOfAMatchTakesThePlaceOfTheLines) {
  const TranslationMemory memory(
      {{"Add a row.", "Eine｟2/｠｟1｠Zeile｟/1｠ dazu｟3/｠."}, {"Keep %s files.", "%s behalten."}}, {});
  EXPECT_EQ(memory.find("Add a row.").exact, "Eine Zeile dazu.");
  EXPECT_EQ(memory.find("Keep {n} files.").exact, "{n} behalten.");
  EXPECT_EQ(with_variables_of("Put {n} on http://b.org", {"Get %s from http://a.org", "Von http://a.org %s holen %d"}),
            "Von http://b.org {n} holen ");
}

TEST(TranslationMemory, LeavesOutHeldOutTextHoweverItIsWritten) {
  const TranslationMemory memory(kUnits, {.held_out = {"OPEN the <i>file</i>"}});
  EXPECT_EQ(memory.size(), 2);
  EXPECT_EQ(memory.find("Open the file.").closeness, 0);
}

TEST(ExactMatch, OtherVariablesMustLeaveAValidMessage) {
  const TranslationMemory memory(
      {{"Move {0} into {1}", "In {1} {0} verschieben"}, {"Share of {x}", "Anteil in % von {x}"}}, {});
  EXPECT_EQ(memory.find("Move %(a)s into %(b)s").exact, "In %(b)s %(a)s verschieben");
  for (const char* line : {"Move %s into %d", "Move {} into {}", "Share of %s"})
    EXPECT_FALSE(memory.has_exact(line)) << line;
}

TEST(ExactMatch, ALineWithoutWordsMustBeTheSame) {
  const TranslationMemory memory({{"%d", "%d."}}, {});
  EXPECT_EQ(memory.find("%d").exact, "%d.");
  EXPECT_FALSE(memory.has_exact("%s"));
}

TEST(ExactMatch, TabsStayButNoLineGetsALineBreak) {
  const TranslationMemory memory({{"Name\tSize\n", "Name\tGröße\n"}, {"a\tb", "c\nd"}}, {});
  EXPECT_EQ(memory.find("Name\tSize").exact, "Name\tGröße");
  EXPECT_EQ(memory.find("a b").exact, "c d");
  EXPECT_FALSE(memory.has_exact("a\tb"));
}

TEST(CloseMatch, OneThatSaysTheOppositeIsNotTaken) {
  const TranslationMemory memory({{"You can save this old file now.", "a"},
                                  {"You can't save this new file now.", "b"},
                                  {"Die Datei wird nicht sofort gespeichert.", "c"},
                                  {"这个文件可以保存", "d"}},
                                 {});
  for (const char* line : {"You cannot save this new file now.", "You can’t save this old file now."}) {
    ASSERT_NE(memory.find(line).close, nullptr) << line;
    EXPECT_EQ(memory.find(line).close->target, "b") << line;
  }
  EXPECT_EQ(memory.find("Die Datei wird sofort gespeichert.").close, nullptr);
  EXPECT_NE(memory.find("Die Datei wird nicht gleich gespeichert.").close, nullptr);
  EXPECT_EQ(memory.find("这个文件不可以保存").close, nullptr);
  EXPECT_NE(memory.find("这个文件也可以保存").close, nullptr);
}

TEST(CloseMatch, ItsAcceleratorIsShownOnlyForALineThatHasOne) {
  EXPECT_EQ(without_accelerator({"_Open file", "Datei ö_ffnen"}, "Open files").target, "Datei öffnen");
  EXPECT_EQ(without_accelerator({"_Open file", "Datei ö_ffnen"}, "_Open files").target, "Datei ö_ffnen");
  EXPECT_EQ(without_accelerator({"Tom & Jerry", "Tom & Jerry"}, "Tom and Jerry").target, "Tom & Jerry");
}

}  // namespace
}  // namespace nmt
