#include "support/made_up_translations.h"
#include "support/saved_as.h"
#include "support/scratch.h"

namespace nmt {
namespace {

constexpr const char* kMarked = R"( state="needs-review-translation" state-qualifier="mt-suggestion")";
constexpr const char* kNote = "Machine translation, confidence 0.50.";

std::string xliff_1(const std::string& units) {
  return "<?xml version='1.0'?>\r\n<!-- kept -->\r\n<xliff version='1.2'><file source-language='en'><body>" + units +
         "</body></file></xliff>";
}

std::string filled_xliff(const std::string& text) {
  const Scratch scratch;
  return filled_by(in_capitals, *open_xliff_file(scratch.write("job.xlf", text), "de"));
}

TEST(XliffFile, ATargetGetsTheSourcesCodesAsTheyAreWritten) {
  const std::string start =
      "<trans-unit id='1' >\r\n  <source>a &amp; <g  id='1'>b</g><ph id='2'>&lt;br&#62;</ph> c</source>";
  EXPECT_EQ(filled_xliff(xliff_1(start + "\r\n</trans-unit>")),
            xliff_1(fmt::format("{}\r\n  <target{}>A &amp; <g  id='1'>B</g><ph id='2'>&lt;br&#62;</ph> C</target>\r\n  "
                                "<note from=\"nmt-train\">{}</note>\r\n</trans-unit>",
                                start, kMarked, kNote)));
}

TEST(XliffFile, WhatIsTranslatedLockedOrDamagedStays) {
  for (const char* unit : {"<trans-unit><source>a</source><target>b</target></trans-unit>",
                           "<trans-unit><source>a</source><target>a</target></trans-unit>",
                           "<trans-unit><source>a</source><target state='new'>a draft</target></trans-unit>",
                           "<trans-unit><source>a</source><target state='final'/></trans-unit>",
                           "<trans-unit translate='no'><source>a</source></trans-unit>",
                           "<group translate='no'><trans-unit><source>a</source></trans-unit></group>",
                           "<trans-unit mq:locked='locked'><source>a</source><target/></trans-unit>",
                           "<trans-unit resname='login.title'><source>login.title</source></trans-unit>",
                           "<trans-unit><source>a & b</source></trans-unit>",
                           "<trans-unit><source>a\x0b</source><target>\x01 b</target></trans-unit>"})
    EXPECT_EQ(filled_xliff(xliff_1(unit)), xliff_1(unit));
}

TEST(XliffFile, ACopyThatIsMarkedAsNewIsReplaced) {
  EXPECT_THAT(
      filled_xliff(
          xliff_1("<trans-unit><source>a</source><target state = 'new' xml:lang='de'>a</target></trans-unit>")),
      HasSubstr(
          "<target state = 'needs-review-translation' xml:lang='de' state-qualifier=\"mt-suggestion\">A</target>"));
}

TEST(XliffFile, TradosSegmentsAreFilledOneByOne) {
  const auto unit = [](const std::string& second, const std::string& note, const std::string& state) {
    return xliff_1(
        "<trans-unit><source>a b c</source><seg-source><g id='1'><mrk mtype='seg' mid='1'>a</mrk> <mrk mtype='seg' "
        "mid='2'>b</mrk></g>"
        "<mrk mtype='seg' mid='3'>c</mrk></seg-source><target><g id='1'><mrk mtype='seg' mid='1'>done</mrk> <mrk "
        "mtype='seg' mid='2'" +
        second + "</g><mrk mtype='seg' mid='3'/></target>" + note +
        "<sdl:seg-defs><sdl:seg id='1' conf='Translated'/><sdl:seg id='2'" + state +
        "/><sdl:seg id='3' locked='true'/></sdl:seg-defs></trans-unit>");
  };
  EXPECT_EQ(filled_xliff(unit("/>", "", "")),
            unit(">B</mrk>", fmt::format("<note from=\"nmt-train\">Segment 2: {}</note>", kNote),
                 R"( conf="Draft" origin="mt" origin-system="nmt-train")"));
}

TEST(XliffFile, ANewTargetIsDividedAsItsSourceIs) {
  EXPECT_THAT(filled_xliff(xliff_1("<trans-unit><source>a b</source><seg-source><g id='1'><mrk mtype='seg' "
                                   "mid='1'>a</mrk></g> <mrk mtype='seg' mid='2'>b</mrk></seg-source></trans-unit>")),
              HasSubstr(fmt::format("</seg-source><target{}><g id='1'><mrk mtype='seg' mid='1'>A</mrk></g> <mrk "
                                    "mtype='seg' mid='2'>B</mrk></target>",
                                    kMarked)));
}

TEST(XliffFile, Version2GetsItsNotesAndItsTargetLanguageAndIsFilledOnce) {
  const std::string filled = filled_xliff(
      "<xliff version='2.0' srcLang='en'><file><unit><originalData/><segment><source>a <mrk id='m' "
      "translate='no'>b</mrk></source></segment>"
      "<segment state='final'><source>c</source><target>d</target></segment></unit></file></xliff>");
  EXPECT_EQ(filled,
            fmt::format("<xliff version='2.0' srcLang='en' trgLang=\"de\"><file><unit><notes><note "
                        "category=\"nmt-train\">{}</note></notes><originalData/>"
                        "<segment state=\"initial\" subState=\"nmt-train:needs-review\"><source>a <mrk id='m' "
                        "translate='no'>b</mrk></source>"
                        "<target>A <mrk id='m' translate='no'>b</mrk></target></segment>"
                        "<segment state='final'><source>c</source><target>d</target></segment></unit></file></xliff>",
                        kNote));
  EXPECT_EQ(filled_xliff(filled), filled);
}

TEST(XliffFile, PhrasesCodesAndIndentationDoNotReachTheModel) {
  const Scratch scratch;
  const auto file = open_xliff_file(
      scratch.write("job.mxliff", xliff_1("<trans-unit><source>{b&gt;a&lt;b}\n    b{1}</source></trans-unit>")), "");
  EXPECT_THAT(Segment(file->segments.at(0).source, {true}).lines(), ElementsAre("｟1｠a｟/1｠ b｟2/｠"));
  EXPECT_THAT(filled_by(in_capitals, *file), HasSubstr(">{b&gt;A&lt;b} B{1}</target>"));
}

TEST(XliffFile, TheEncodingStays) {
  const std::string text = xliff_1("<trans-unit><source>ä</source></trans-unit>");
  EXPECT_EQ(filled_xliff(as_utf16(text)), as_utf16(filled_xliff(text)));
  EXPECT_THAT(filled_xliff("<?xml version='1.0' encoding='ISO-8859-1'?><xliff><trans-unit><source>\xe4 "
                           "\xff</source></trans-unit></xliff>"),
              HasSubstr(">\xc4 &#376;</target>"));
}

}  // namespace
}  // namespace nmt
