#include "clean/rules.h"

#include <gmock/gmock.h>

#include "clean/rejected_table.h"

namespace nmt {
namespace {

Fault fault_in(const std::string& source, const std::string& target) {
  const TextPair pair{source, target};
  return fault_of_characters(PairProfile(pair));
}

TEST(CleaningRules, FindGarbledLettersButNotRareOnes) {
  for (const char* garbled : {"Das MÃ¤dchen", "Itâ€™s late", "Gr\uFFFDße", "РџСЂРёРІРµС‚"})
    EXPECT_EQ(fault_in("The girl", garbled), Fault::kGarbled) << garbled;
  for (const char* right : {"Viel Spaß…", "NÃO É", "Âge", "Привет", "São João", "Åsa – 3 °C"})
    EXPECT_EQ(fault_in("The girl", right), Fault::kNone) << right;
}

TEST(CleaningRules, FindJunkButNotPricesOrFormats) {
  for (const char* junk : {"@@", "????? ??? ????", "ja ja ja ja ja ja ja"})
    EXPECT_EQ(fault_in("Three men are walking.", junk), Fault::kJunk) << junk;
  EXPECT_EQ(fault_in("$12.50", "12,50 $"), Fault::kNone);
  EXPECT_EQ(fault_in("%1$s: %2$s", "%1$s : %2$s"), Fault::kNone);
  EXPECT_EQ(fault_in("Twelve", "12"), Fault::kNone);
}

TEST(RejectedTable, KeepsEachCellOneCellOfText) {
  EXPECT_EQ(spreadsheet_cell("plain, with \"quotes\" - fine"), "plain, with \"quotes\" - fine");
  EXPECT_EQ(spreadsheet_cell("=1+1"), "'=1+1");
  EXPECT_EQ(spreadsheet_cell("\t@SUM(A1)\r"), "' @SUM(A1) ");
  EXPECT_EQ(spreadsheet_cell("\"=1+1\""), "'\"=1+1\"");
  EXPECT_EQ(spreadsheet_cell("\"open"), "\"\"\"open\"");
  EXPECT_EQ(spreadsheet_cell("a;=1+1"), "\"a;=1+1\"");
  EXPECT_EQ(spreadsheet_cell("caf\xe9"), "caf\uFFFD");
}

}  // namespace
}  // namespace nmt
