#include "segments/checks.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

std::string failed_checks(const std::string& source, const std::string& translation) {
  std::string all;
  for (const Check& check : check_translation(source, translation))
    all += (all.empty() ? "" : "; ") + std::string(check.name()) + (check.subject.empty() ? "" : " " + check.subject);
  return all;
}

TEST(Checks, ANumberMayBeWrittenInTheTargetsWay) {
  EXPECT_EQ(failed_checks("It costs 1,234.50 euros.", "Es kostet 1.234,50 Euro."), "");
  EXPECT_EQ(failed_checks("It has 10000 rows.", "Il a 10\u202f000 lignes."), "");
  EXPECT_EQ(failed_checks("On 3/14/2020 at noon", "Am 14.03.2020 um 12 Uhr"), "");
  EXPECT_EQ(failed_checks("It has 25 pages", "فيه ٢٥ صفحة فقط"), "");
}

TEST(Checks, AChangedALostOrAnAddedNumberIsNamed) {
  EXPECT_EQ(failed_checks("Take 1.5 mg a day.", "Nehmen Sie 15 mg am Tag."), "number 1.5");
  EXPECT_EQ(failed_checks("Take 15 mg a day.", "Nehmen Sie 1,5 mg am Tag."), "number 15");
  EXPECT_EQ(failed_checks("See pages 3 and 4.", "Siehe die Seite 3."), "number 4");
  EXPECT_EQ(failed_checks("It was built then.", "Es wurde 1984 gebaut."), "number 1984");
}

TEST(Checks, RepetitionIsWhatTheSourceLacks) {
  EXPECT_EQ(failed_checks("Open the file.", "Öffnen Sie die Datei die Datei die Datei."), "repetition die Datei");
  EXPECT_EQ(failed_checks("The top cell", "Die linke linke Zelle"), "repetition linke");
  EXPECT_EQ(failed_checks("A dog", "犬が走る犬が走る犬が走る"), "repetition 犬が走る");
  EXPECT_EQ(failed_checks("It is really really good.", "Es ist wirklich wirklich gut."), "");
  EXPECT_EQ(failed_checks("The top left cell", "Der oberen linken Zelle, die die hat"), "");
}

TEST(Checks, ANameMayBeCopiedButNotASentence) {
  EXPECT_EQ(failed_checks("Save all the open files.", "Save all the open files"), "copy");
  EXPECT_EQ(failed_checks("LibreOffice Calc Basic IDE", "LibreOffice Calc Basic IDE"), "");
  EXPECT_EQ(failed_checks("doc.getSheets().getByIndex(sheet)", "doc.getSheets().getByIndex(sheet)"), "");
}

TEST(Checks, AnOmissionIsJudgedAcrossScripts) {
  const std::string source = "Close the dialog, and then save the document under a new name.";
  EXPECT_EQ(failed_checks(source, "Schließen Sie den Dialog."), "omission");
  EXPECT_EQ(failed_checks(source, "关闭对话框，然后用新名称保存文档。"), "");
  EXPECT_EQ(failed_checks(source, "关闭对话框。"), "omission");
}

TEST(Checks, ALostVariableIsNamed) {
  EXPECT_EQ(check_variables("Open %s as {name}", "%s öffnen"), (Check{Check::Kind::kVariable, "{name}"}));
  EXPECT_FALSE(check_variables("<a title=\"Up\">R&amp;D</a> 5% off", "<a title=\"Auf\">FuE</a> 5 % weniger"));
}

TEST(Confidence, DoesNotDependOnLengthAndFallsWithAFailedCheck) {
  EXPECT_DOUBLE_EQ(confidence_of({-2, 0.8}, 19, 0, {}), confidence_of({-20, 0.8}, 199, 0, {}));
  EXPECT_LT(confidence_of({-4, 0.8}, 19, 0, {}), confidence_of({-2, 0.8}, 19, 0, {}));
  EXPECT_LT(confidence_of({-2, 0.8}, 19, 0, {{Check::Kind::kCopy}}), confidence_of({-2, 0.8}, 19, 0, {}));
  EXPECT_LT(confidence_of({-2, 0.8, 0.3}, 19, 0, {}), confidence_of({-2, 0.8, 0.9}, 19, 0, {}));
  EXPECT_EQ(confidence_of({0, 1, 1}, 19, 0, {}), 1);
}

}  // namespace
}  // namespace nmt
