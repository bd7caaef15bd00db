#include "io/plural_forms.h"
#include "io/read_pairs.h"

namespace nmt {
namespace {

std::string po_header(const std::string& language, const std::string& charset = "UTF-8", const std::string& more = "") {
  return fmt::format(R"(# A title.
#, fuzzy
msgid ""
msgstr ""
"Language: {}\n"
"Content-Type: text/plain; charset={}\n"
"{}\n"

)",
                     language, charset, more);
}

std::string po_message(const std::string& source, const std::string& target) {
  return fmt::format("msgid \"{}\"\nmsgstr \"{}\"\n\n", source, target);
}

TEST(Po, GivesItsFinishedMessages) {
  const std::string text = po_header("de_DE") + R"(#. A comment.
#: main.c:1
#, c-format
msgctxt "menu"
msgid "Open \"%s\""
msgstr ""
"\"%s\"\n"
"öff" "nen"
msgctxt "state"
msgid "Open \"%s\""
msgstr "offen #1" # A remark.

#, fuzzy, c-format
#| msgid "older"
msgid "unsure"
msgstr "unsicher"

msgid "missing"
msgstr ""

msgid "translator-credits"
msgstr "Anna"

#~| msgid "oldest"
#~ msgid "old"
#~ msgstr "alt"
)";
  EXPECT_THAT(read_pairs("a.po", text), ElementsAre("Open \"%s\"|\"%s\" öffnen", "Open \"%s\"|offen #1"));
  EXPECT_THAT(log_of_reading("a.po", text),
              testing::EndsWith("1 untranslated; 1 marked as draft, fuzzy or unconfirmed; 1 obsolete; 1 with a key in "
                                "place of the source.\n"));
}

TEST(Po, TheHeaderNamesTheLanguages) {
  const std::string message = po_message("a", "b");
  EXPECT_EQ(languages_in("a.po", po_header("pt_BR") + message), "en>pt");
  EXPECT_EQ(languages_in("a.po", po_header("en_GB") + message), "en>en-gb");
  EXPECT_EQ(languages_in("a.po", po_header("German", "UTF-8", "X-Source-Language: fr_FR") + message), "fr>de");
  EXPECT_EQ(languages_in("a.po", message), "en>");
  EXPECT_THAT(read_pairs("a.po", po_header("de") + message, {"de", "en"}), ElementsAre("b|a"));
  EXPECT_THAT(read_pairs("a.po", po_header("en") + message, {"de", "en"}), ElementsAre("a|b"));
  EXPECT_THAT(read_pairs("a.po", po_header("sr@latin") + message, {"en", "sr-Latn"}), ElementsAre("a|b"));
  EXPECT_THAT(refusal([&] { read_pairs("a.po", po_header("fr") + message, {"en", "de"}); }), HasSubstr("en, fr."));
}

TEST(Po, PluralsArePairedByTheHeadersFormula) {
  const auto pairs = [](const std::string& formula, int forms) {
    std::string text = po_header("de", "UTF-8", "Plural-Forms: " + formula) + "msgid \"one\"\nmsgid_plural \"many\"\n";
    for (int form = 0; form < forms; ++form) text += fmt::format("msgstr[{0}] \"form {0}\"\n", form);
    return read_pairs("a.po", text);
  };
  EXPECT_THAT(pairs("nplurals=2; plural=(n > 1);", 2), ElementsAre("one|form 0", "many|form 1"));
  EXPECT_THAT(pairs("nplurals=INTEGER; plural=EXPRESSION;", 2), ElementsAre("one|form 0", "many|form 1"));
  EXPECT_THAT(pairs("nplurals=1; plural=0;", 1), ElementsAre("many|form 0"));
  EXPECT_THAT(
      pairs("nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;", 3),
      ElementsAre("one|form 0", "many|form 2"));
  EXPECT_THAT(
      pairs("nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;", 6),
      ElementsAre("one|form 1", "many|form 3"));
  EXPECT_EQ(plural_form_for(5, "plural=20-n*2-3+!n"), 7);
  for (const char* formula : {"plural=", "plural=(n", "plural=n?1", "plural=n n", "nplurals=2"})
    EXPECT_EQ(plural_form_for(1, formula), std::nullopt) << formula;
}

TEST(Po, IsReadInTheCharsetThatItDeclares) {
  // The second byte of that kanji is a backslash.
  const std::vector<std::array<std::string, 3>> cases = {{"ISO-8859-1", "\xfc", "ü"},
                                                         {"CP1251", "\xea\xee\xf2", "кот"},
                                                         {"Shift_JIS", "\x95\x5c", "表"},
                                                         {"CHARSET", "ü", "ü"}};
  std::string joined;
  std::vector<std::string> expected;
  for (const auto& [charset, bytes, text] : cases) {
    joined += po_header("de", charset) + po_message("a", bytes);
    expected.push_back("a|" + text);
  }
  EXPECT_EQ(read_pairs("a.po", joined), expected);
  EXPECT_THAT(read_pairs("a.po", "\xef\xbb\xbf" + po_header("de", "ISO-8859-1") + "msgid \"a\"\r\nmsgstr \"ü\"\r\n"),
              ElementsAre("a|ü"));
  EXPECT_THAT(refusal([] { read_pairs("a.po", po_header("de", "martian") + po_message("a", "b")); }),
              HasSubstr("'martian', which is unknown"));
}

TEST(Po, OneBadEntryCostsThatEntry) {
  for (const std::string& bad :
       {po_message("x", "say \"so\" now"), po_message("x", "C:\\windows"), po_message("x", "\xfc"),
        std::string("msgid \"x\"\nmsgstr \"open\n\n"), std::string("msgid \"x\"\n\n\n"),
        std::string("msgid \"x\"\nmsgstr \"y\"\n=======\n")}) {
    const std::string text = po_header("de") + po_message("a", "A") + bad + po_message("b", "B");
    EXPECT_THAT(read_pairs("a.po", text), ElementsAre("a|A", "b|B")) << bad;
    const std::string log = log_of_reading("a.po", text);
    EXPECT_THAT(log, AllOf(HasSubstr("1 unreadable"), HasSubstr("line 12: not ")));
    EXPECT_EQ(std::ranges::count(log, '\n'), 2) << "The library says nothing itself: " << log;
  }
  EXPECT_THAT(refusal([] { read_pairs("a.po", repeated("msgid x\n", 5000)); }),
              HasSubstr("line 1: not a valid PO entry"));
}

}  // namespace
}  // namespace nmt
