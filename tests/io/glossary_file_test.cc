#include "io/glossary_file.h"

#include "support/scratch.h"

namespace nmt {
namespace {

std::string entries_of(const std::string& name, const std::string& content,
                       const ReadOptions& languages = {"en", "de"}) {
  std::string text;
  for (const TextPair& pair : read_glossary(Scratch().write(name, content), languages))
    text += pair.source + "=" + pair.target + " ";
  return text;
}

TEST(GlossaryFile, TablesOfAnyLayoutGiveTheSameEntries) {
  for (const auto& [name, content] : std::vector<std::pair<std::string, std::string>>{
           {"a.csv", "file,Akte\ntext box,Feld\ntext box,Kasten\n"},
           {"a.csv", "\xEF\xBB\xBFTerm;Translation\r\nfile;Akte\r\n text  box ;\"Feld; Kasten\"\r\n;\r\n"},
           {"a.csv", "ID,Comment,German,French,English\n1,a note,Akte,x,file\n2,,Feld|Kasten,y,text box\n"},
           {"a.csv",
            "English,German,German,Status\nfile,Datei,,Forbidden\nfile,Akte,,\ntext box,Feld,Kasten,approved\n"},
           {"a.csv", "source,target,tgt_lng\nfile,fichier,fr\nfile,Akte,de-DE\ntext box,Feld / Kasten,\n"},
           {"a.csv", "1,file,Akte\n2,text box,Feld、Kasten\n"},
           {"a.tsv", "target\tsource\nAkte\tfile\n\tunfinished\nFeld | Kasten\ttext box\n"},
           {"a.txt",
            "# Glossary in tab-separated format -*- coding: utf-8 -*-\nfile\tAkte\tnot Datei\ntext box\tFeld\n\n"
            "text box\tKasten\t\n"}})
    EXPECT_EQ(entries_of(name, content), "file=Akte text box=Feld text box=Kasten ") << content;
}

TEST(GlossaryFile, ASignOfTheTermOrOfAnEntityPartsNothing) {
  EXPECT_EQ(entries_of("a.tsv", "R&D\tF&amp;E\nyes / no\tja / nein\n"), "R&D=F&amp;E yes / no=ja / nein ");
}

constexpr const char* kTbx2 = R"(<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX" xml:lang="en-US"><text><body><termEntry>
<langSet xml:lang="de-DE"><tig><term>Datei</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>Mappe</term></tig><ntig><termGrp><term>Akte</term>
<termNote type="normativeAuthorization">preferredTerm</termNote></termGrp></ntig></langSet>
<langSet xml:lang="en-US"><tig><term>file</term></tig></langSet></termEntry></body></text></martif>)";
constexpr const char* kTbx3 = R"(<tbx xmlns="urn:iso:std:iso:30042:ed-2" xml:lang="en"><text><body><conceptEntry>
<langSec xml:lang="en"><termSec><term>R&amp;D</term></termSec></langSec><langSec xml:lang="fr"><termSec><term>RD</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>F&amp;E</term></termSec><termSec><term>FE</term>
<min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus></termSec></langSec></conceptEntry></body></text></tbx>)";

TEST(GlossaryFile, TbxGivesThePreferredFirstAndNoneThatIsDeprecated) {
  EXPECT_EQ(entries_of("a.tbx", kTbx2), "file=Akte file=Mappe ");
  EXPECT_EQ(entries_of("a.tbx", kTbx2, {}), "file=Akte file=Mappe ");
  EXPECT_EQ(entries_of("a.tbx", kTbx2, {"de", "en"}), "Akte=file Mappe=file Datei=file ");
  EXPECT_EQ(entries_of("a.tbx", kTbx3), "R&D=F&E ");
}

TEST(GlossaryFile, SaysWhatIsUnclearOrMissing) {
  EXPECT_THAT(refusal([] { entries_of("a.tbx", kTbx3, {}); }), HasSubstr("two of its languages: de, en, fr"));
  EXPECT_THAT(refusal([] { entries_of("a.tbx", kTbx2, {"en", "fr"}); }), HasSubstr("lacks 'fr'"));
  EXPECT_THAT(refusal([] { entries_of("a.csv", "English,French\nfile,fichier\n"); }), HasSubstr("from en to de"));
  EXPECT_THAT(refusal([] { entries_of("a.txt", "file = Akte\n"); }), HasSubstr("has no term with a translation"));
  EXPECT_THAT(refusal([] { entries_of("a.csv", "size,Gr\xF6\xDF\x65\n"); }), HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace nmt
