#include "io/read_pairs.h"

namespace nmt {
namespace {

std::string xliff_file(const std::string& units,
                       const std::string& languages = R"(source-language="en" target-language="de")",
                       const std::string& header = "") {
  return fmt::format("<xliff><file {}><header>{}</header><body>\n{}</body></file></xliff>", languages, header, units);
}

std::string trans_unit(const std::string& source, const std::string& target, const std::string& of_unit = "",
                       const std::string& of_target = "", const std::string& more = "") {
  return fmt::format("<trans-unit {}><source>{}</source><target {}>{}</target>{}</trans-unit>\n", of_unit, source,
                     of_target, target, more);
}

std::string seg(const std::string& mid, const std::string& text) {
  return fmt::format(R"(<mrk mtype="seg" mid="{}">{}</mrk>)", mid, text);
}

std::string paragraph(const std::string& source, const std::string& target, const std::string& more = "") {
  return trans_unit("whole", target, "", "", "<seg-source>" + source + "</seg-source>" + more);
}

// Of these units, after which stands a good one.
std::vector<std::string> pairs_of_units(const std::string& units, const ReadOptions& options = {}) {
  std::vector<std::string> pairs = read_pairs("a.xlf", xliff_file(units + trans_unit("last", "zuletzt")), options);
  EXPECT_EQ(pairs.back(), "last|zuletzt");
  pairs.pop_back();
  return pairs;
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
    EXPECT_THAT(read_pairs("a.xlf", text, {.placeholders = true}),
                ElementsAre("A ｟1｠b ｟2/｠｟/1｠ ｟3｠c｟/3｠|｟3｠C｟/3｠ ｟1｠｟2/｠ B｟/1｠"));
    EXPECT_THAT(read_pairs("a.xliff", text, {"de", "en"}), ElementsAre("C  B|A b  c"));
  }
}

TEST(Xliff, SegmentsArePairedByTheirIds) {
  const std::string source = "<g id='1'>" + seg("1", "a") + " " + seg("2", "b") + "</g>" + seg("3", "c");
  EXPECT_THAT(pairs_of_units(paragraph(source, seg("3", "C") + seg("1", "A") + seg("2", ""))),
              ElementsAre("a|A", "c|C"));
  EXPECT_THAT(pairs_of_units(paragraph(source, seg("2", "B"))), ElementsAre("b|B"));
  EXPECT_THAT(pairs_of_units(paragraph(seg("", "a") + seg("", "b"), seg("", "A") + seg("", "B"))),
              ElementsAre("a|A", "b|B"));
  EXPECT_THAT(pairs_of_units(trans_unit(source, seg("1", "A"))), ElementsAre("a|A"));
  // Where the sides are divided differently, only the whole is a pair.
  EXPECT_THAT(pairs_of_units(paragraph(source, "ALL")), ElementsAre("whole|ALL"));
  EXPECT_THAT(pairs_of_units(paragraph(seg("1", "a"), seg("1", "A") + " " + seg("2", "B"))), ElementsAre("whole|A B"));
  EXPECT_THAT(pairs_of_units(trans_unit("a b", seg("1", "A") + seg("2", ""))), ElementsAre());
}

TEST(Xliff, OnlyFinishedTargetsAreTaken) {
  const auto is_taken = [](const std::string& of_unit, const std::string& of_target) {
    return pairs_of_units(trans_unit("a", "A", of_unit, of_target)).size() == 1;
  };
  for (const char* target : {"", "state='translated'", "state='signed-off'", "state='x-checked'",
                             "state='final' state-qualifier='mt-suggestion'", "state-qualifier='exact-match'"})
    EXPECT_TRUE(is_taken("", target)) << target;
  for (const char* target : {"state='new'", "state='needs-l10n'", "state='needs-review-translation'", "state='x-draft'",
                             "state-qualifier='leveraged-mt'", "state-qualifier='fuzzy-match'", "equiv-trans='no'",
                             "state='translated' state-qualifier='rejected-spelling'"})
    EXPECT_FALSE(is_taken("", target)) << target;
  for (const char* unit :
       {"approved='no'", "mq:status='ManuallyConfirmed'", "mq:status='Proofread'", "m:confirmed='2'"})
    EXPECT_TRUE(is_taken(unit, "")) << unit;
  for (const char* unit : {"mq:status='NotStarted'", "mq:status='PreTranslated'", "ns1:status='PartiallyEdited'",
                           "mq:status='MachineTranslated'", "mq:status='Rejected'", "m:confirmed='0'", "translate='no'",
                           "restype='x-gettext-domain-header'"})
    EXPECT_FALSE(is_taken(unit, "")) << unit;
  const std::string pending = "<iws:segment-metadata><iws:status translation_status='pending'/></iws:segment-metadata>";
  EXPECT_THAT(pairs_of_units(trans_unit("a", "A", "", "", pending)), ElementsAre());
  EXPECT_THAT(pairs_of_units("<group merged-trans='yes'>" + trans_unit("a", "A B") + trans_unit("b", "") + "</group>"),
              ElementsAre());
  EXPECT_THAT(pairs_of_units(trans_unit("login.title", "Anmelden", "resname='login.title'") +
                             trans_unit("Log in.", "Anmelden.", "id='Log in.'")),
              ElementsAre("Log in.|Anmelden."));
  EXPECT_THAT(read_pairs("a.xlf", R"(<xliff srcLang="en" trgLang="de"><file translate="no">
<unit><segment><source>a</source><target>A</target></segment></unit><group translate="yes"><unit>
<segment state="initial"><source>b</source><target>B</target></segment>
<segment state="reviewed"><source>c</source><target>C</target></segment></unit></group></file></xliff>)"),
              ElementsAre("c|C"));
}

TEST(Xliff, TradosConfirmsSegmentsOneByOne) {
  std::string source, target;
  for (const std::string mid : {"1", "2_x0020_a", "3", "4", "5"}) {
    source += seg(mid, "s" + mid.substr(0, 1));
    target += seg(mid, "t" + mid.substr(0, 1));
  }
  EXPECT_THAT(pairs_of_units(paragraph(source, target, R"(<sdl:seg-defs><sdl:seg id="1" conf="Translated" origin="mt"/>
<sdl:seg id="2 a" conf="Draft"/><sdl:seg id="3" origin="source"/><sdl:seg id="4" conf="RejectedSignOff"/>
<sdl:seg id="5" conf="ApprovedSignOff" locked="true"/></sdl:seg-defs>)")),
              ElementsAre("s1|t1", "s5|t5"));
}

TEST(Xliff, TrackedChangesAreAccepted) {
  for (const auto& [deleted, added] : {std::pair{"mtype='x-sdl-deleted'", "mtype='x-sdl-added'"},
                                       {"mtype='x-sdl-feedback-deleted'", "mtype='x-sdl-feedback-added'"},
                                       {"mtype='x-mq-tc' mq:tctype='del'", "mtype='x-mq-tc' mq:tctype='ins'"}}) {
    const std::string text = fmt::format("a <mrk {}>old <g id='1'>bold</g></mrk><mrk {}>new</mrk>", deleted, added);
    EXPECT_THAT(pairs_of_units(trans_unit(text, text) + trans_unit("b", fmt::format("<mrk {}>B</mrk>", deleted)),
                               {.placeholders = true}),
                ElementsAre("a new|a new"));
  }
}

TEST(Xliff, PhrasesTagsAreCodes) {
  const std::string marks =
      "<m:tunit-metadata><m:mark id='1'/><m:mark "
      "id='2'><m:content>&amp;lt;br/></m:content></m:mark></m:tunit-metadata>";
  const std::string unit =
      trans_unit("{b>a&lt;b} {1>b&lt;1}{2}c{j}{3}", "{1>B&lt;1}{2}{b>A&lt;b} {0} {name}", "", "", marks);
  EXPECT_THAT(pairs_of_units(unit, {.placeholders = true}),
              ElementsAre("｟1｠a｟/1｠ ｟2｠b｟/2｠｟3/｠c {3}|｟2｠B｟/2｠｟3/｠｟1｠A｟/1｠ {0} {name}"));
  EXPECT_THAT(pairs_of_units(unit), ElementsAre("a b c {3}|B A {0} {name}"));
  const std::string bare = xliff_file(trans_unit("a{1}", "A{1}") + trans_unit("{1}b", "{1}"));
  EXPECT_THAT(read_pairs("a.mxliff", bare), ElementsAre("a|A"));
  EXPECT_THAT(read_pairs("a.xlf", bare), ElementsAre("a{1}|A{1}", "{1}b|{1}"));
}

TEST(Xliff, StrippedBreaksJoinNoWords) {
  for (const char* code : {"<x id='7'/>", "<ph>&lt;mq:ch val=\"\t\" /></ph>", "<x ctype='x-html-br'/>",
                           "<ph>&lt;mq:rxt displaytext=\"&amp;lt;br&amp;gt;\" /></ph>", "<x equiv-text='&#10;'/>"}) {
    const std::string header =
        "<tag-defs><tag id='7'><ph name='br'>&lt;br/></ph></tag><tag id='8'><ph>i</ph></tag></tag-defs>";
    EXPECT_THAT(read_pairs("a.xlf", xliff_file(trans_unit(fmt::format("a{}b", code), "A<x id='8'/>B"),
                                               "source-language='en'", header)),
                ElementsAre("a b|AB"))
        << code;
  }
  EXPECT_THAT(read_pairs("a.xlf", R"(<xliff srcLang="en"><unit><originalData><data id="d">&lt;br/></data></originalData>
<segment><source>a<ph id="1" dataRef="d"/>b</source><target>A</target></segment></unit></xliff>)"),
              ElementsAre("a b|A"));
}

TEST(Xliff, LanguagesAreFoundOrGiven) {
  const auto file = [](const std::string& languages) { return xliff_file(trans_unit("a", "b"), languages); };
  const std::string swiss = file("source-language='de' target-language='de-CH'");
  EXPECT_EQ(languages_in("a.xlf", swiss), "de>de-ch");
  EXPECT_THAT(read_pairs("a.xlf", swiss), ElementsAre("a|b"));
  EXPECT_THAT(read_pairs("a.xlf", swiss, {"de-CH", "de"}), ElementsAre("b|a"));
  const std::string angular = file("source-language='en-US'");
  EXPECT_EQ(languages_in("a.xlf", angular), "en>");
  EXPECT_THAT(read_pairs("a.xlf", angular, {"en", "de"}), ElementsAre("a|b"));
  EXPECT_THAT(read_pairs("a.xlf", angular, {"de", "en"}), ElementsAre("b|a"));
  EXPECT_THAT(refusal([&] { read_pairs("a.xlf", angular, {"fr", "de"}); }), HasSubstr("no unit with both"));
  EXPECT_THAT(refusal([&] { read_pairs("a.xlf", file("source-language='en' target-language='en'")); }),
              HasSubstr("'en' and another language"));
}

TEST(Xliff, WhatIsLeftOutIsCountedOnce) {
  const std::string left_out = trans_unit("a", "") + trans_unit("b", "b", "", "state='new'") + trans_unit("c", "<x/>") +
                               trans_unit("d", "D", "m:confirmed='0'") + trans_unit("<x/>", "", "translate='no'");
  const std::string counts = "2 untranslated; 1 marked as draft, fuzzy or unconfirmed; 1 with only codes on one side.";
  EXPECT_THAT(log_of_reading("a.xlf", xliff_file(left_out + trans_unit("e", "E"))),
              AllOf(HasSubstr("of the 5 segments"), testing::EndsWith(counts + "\n")));
  EXPECT_EQ(log_of_reading("a.xlf", xliff_file(trans_unit("e", "E"))), "");
  EXPECT_THAT(refusal([&] { read_pairs("a.xlf", xliff_file(left_out)); }),
              AllOf(HasSubstr("no finished translation"), HasSubstr(counts)));
}

TEST(Xliff, OneBadUnitCostsThatUnit) {
  const std::string good = trans_unit("a", "A");
  for (const std::string& bad :
       {trans_unit("R&D", "x"), trans_unit("x&nbsp;", "x"), trans_unit("x <b> y", "x"), trans_unit("1 < 2", "x"),
        trans_unit("\xe4", "x"), trans_unit("&#xD83D;", "x"), trans_unit("x", "x", "id='a&b'"),
        trans_unit("x", "x", "id='1' id='2'"), trans_unit("<x id='1/>", "x"),
        std::string("<trans-unit><source>x</source><target>x</trans-unit>"),
        std::string("<trans-unit><source>x</source><target>x</target>"), trans_unit("x" + repeated("<x/>", 1100), "x"),
        trans_unit(repeated("<g>", 200) + "x" + repeated("</g>", 200), "x")}) {
    const std::string units = fmt::format("{0}<group>{1}</group><group>{1}{0}</group>", good, bad);
    EXPECT_THAT(pairs_of_units(units), ElementsAre("a|A", "a|A")) << bad.substr(0, 80);
  }
  EXPECT_THAT(pairs_of_units(trans_unit(std::string(17 << 20, 'x'), "x") + good), ElementsAre("a|A"));
}

TEST(Xliff, DamageIsPlacedAndTooMuchOfItIsRefused) {
  const std::string good = trans_unit("a", "A");
  const std::string bad = trans_unit("a", "\xc4");
  const std::string some = xliff_file(repeated(repeated(good, 99) + bad, 30));  // Many blocks of the file.
  EXPECT_EQ(read_pairs("a.xlf", some).size(), 2970);
  EXPECT_THAT(log_of_reading("a.xlf", some), AllOf(HasSubstr("30 unreadable"), HasSubstr("line 101: not valid XML")));
  EXPECT_THAT(refusal([&] { read_pairs("a.xlf", xliff_file(repeated(good + bad, 20))); }),
              AllOf(HasSubstr("line 3:"), HasSubstr("20 of 40 units"), HasSubstr("encoding")));
  EXPECT_THAT(refusal([&] { read_pairs("a.xlf", some.substr(0, some.size() / 2)); }), HasSubstr("cut short"));
}

TEST(Xliff, AnEmbeddedOriginalIsSkipped) {
  const std::string original = "<internal-file>" + std::string(17 << 20, 'A') + "</internal-file>";
  EXPECT_THAT(read_pairs("a.sdlxliff", xliff_file(trans_unit("a", "A"), "source-language='en'", original)),
              ElementsAre("a|A"));
}

}  // namespace
}  // namespace nmt
