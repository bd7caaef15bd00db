#include "io/plural_forms.h"
#include "support/made_up_translations.h"
#include "support/scratch.h"

namespace nmt {
namespace {

const std::string kPoNote = "# nmt-train: Machine translation, confidence 0.50.\n";

std::string po_header(const std::string& fields = "", const std::string& charset = "UTF-8") {
  return "msgid \"\"\nmsgstr \"\"\n\"Content-Type: text/plain; charset=" + charset + "\\n\"\n" + fields + "\n";
}

std::string filled_po(const std::string& text, const char* name = "de.po", const char* language = "de",
                      const MadeUpModel& model = in_capitals) {
  const Scratch scratch;
  return filled_by(model, *open_po_file(scratch.write(name, text), language));
}

TEST(PoFile, AMessageIsFilledAndMarkedAndTheRestKeepsItsBytes) {
  const std::string others =
      "\nmsgid   \"done\"\nmsgstr \"fer\"\n  \"tig\"\n\n#, fuzzy\nmsgid \"draft\"\nmsgstr \"Entwurf\"\n\n#, "
      "read-only\nmsgid \"no\"\nmsgstr \"\"\n\n#~ msgid \"old\"\n#~ msgstr \"\"\n";
  const std::string before = po_header() + "#: a.c:1\n#, c-format\nmsgid \"say \\\"%s\\\"\\n\"\nmsgstr \"\"\n" + others;
  const std::string after =
      po_header() + kPoNote +
      "#: a.c:1\n#, fuzzy, c-format\nmsgid \"say \\\"%s\\\"\\n\"\nmsgstr \"SAY \\\"%s\\\"\\n\"\n" + others;
  EXPECT_EQ(filled_po(before), after);
  EXPECT_EQ(filled_po("\ufeff" + utf8::replace_all(before, "\n", "\r\n")),
            "\ufeff" + utf8::replace_all(after, "\n", "\r\n"));
  EXPECT_EQ(filled_po(after), after);
}

TEST(PoFile, ATemplateGetsItsCharsetLanguageAndPluralForms) {
  const std::string entry = "msgid \"a file\"\nmsgid_plural \"%d files\"\n";
  const std::string text = po_header("\"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n\"\n", "CHARSET") + entry +
                           "msgstr[0] \"\"\nmsgstr[1] \"\"\n";
  EXPECT_EQ(filled_po(text, "a.pot", "ja"),
            po_header("\"Plural-Forms: nplurals=1; plural=0;\\n\"\n\"Language: ja\\n\"\n") + kPoNote + "#, fuzzy\n" +
                entry + "msgstr[0] \"%d FILES\"\n");
  EXPECT_THAT(refusal([&] { filled_po(text, "a.pot", "tlh"); }), HasSubstr("msginit"));
}

TEST(PoFile, EachPluralFormIsTranslatedWithACountThatCallsForIt) {
  const MadeUpModel russian = [](const std::string& line) {
    return line == "21 files" ? "21 файл" : line == "2 files" ? "2 файла" : line == "5 files" ? "5 файлов" : "?";
  };
  EXPECT_THAT(filled_po(po_header() + "msgid \"One file\"\nmsgid_plural \"%d files\"\nmsgstr[0] \"\"\nmsgstr[1] \"\"\n",
                        "a.pot", "ru", russian),
              HasSubstr("msgstr[0] \"%d файл\"\nmsgstr[1] \"%d файла\"\nmsgstr[2] \"%d файлов\"\n"));
}

TEST(PoFile, TheSingularOfThreeFormsIsTranslatedWithAOne) {
  const MadeUpModel polish = [](const std::string& line) { return line == "1 file" ? "1 plik" : "plików"; };
  EXPECT_THAT(filled_po(po_header() + "msgid \"%d file\"\nmsgid_plural \"%d files\"\nmsgstr[0] \"\"\nmsgstr[1] \"\"\n",
                        "a.pot", "pl", polish),
              HasSubstr("msgstr[0] \"%d plik\"\n"));
}

// The forms for 0, 1, 2, 5, 11, 21, 22 and 100, as Unicode's CLDR has them.
TEST(PoFile, TheLanguagesPluralFormsAreRight) {
  for (const auto& [language, expected] : std::map<std::string, std::string>{{"de-AT", "10111111"},
                                                                             {"pt_BR", "00111111"},
                                                                             {"ukr", "20122012"},
                                                                             {"pl", "20122212"},
                                                                             {"cs", "20122222"},
                                                                             {"ar", "01234445"},
                                                                             {"lt", "20112012"}}) {
    std::string forms;
    for (const int count : {0, 1, 2, 5, 11, 21, 22, 100})
      forms += std::to_string(plural_form_for(count, plural_forms_of(language)).value_or(9));
    EXPECT_EQ(forms, expected) << language;
  }
}

TEST(PoFile, AnAcceleratorIsKeptFromTheModel) {
  const auto translation_of = [](const std::string& label) {
    const MadeUpModel model = [](const std::string& line) {
      return line == "Save As" ? "Speichern unter" : line == "File" ? "ファイル" : line;
    };
    const std::string text = filled_po(po_header() + "msgid \"" + label + "\"\nmsgstr \"\"\n", "de.po", "de", model);
    return text.substr(text.rfind("msgstr ") + 7);
  };
  EXPECT_EQ(translation_of("Sav&e As"), "\"Sp&eichern unter\"\n");
  EXPECT_EQ(translation_of("Save _As"), "\"_Speichern unter\"\n");
  EXPECT_EQ(translation_of("_File"), "\"ファイル(_F)\"\n");
  EXPECT_EQ(translation_of("Auto-re_fresh"), "\"Auto-re_fresh\"\n");
  for (const std::string plain : {"Comments on %(site_name)s", "Cannot open {file_name}", "Use --dry_run",
                                  "Set 'max_size'", "file_name", "AT&T", "The value of max_size", "Drag & drop"})
    EXPECT_EQ(translation_of(plain), "\"" + plain + "\"\n");
}

TEST(PoFile, AFormatsDirectivesStayAndItsSignsAreEscaped) {
  const auto translation_of = [](const std::string& format, const std::string& message) {
    const MadeUpModel model = [](const std::string& line) { return in_capitals(line) + " 5 % c'{"; };
    const std::string text = filled_po(
        po_header() + "#, " + format + "-format\nmsgid \"" + message + "\"\nmsgstr \"\"\n", "de.po", "de", model);
    return text.substr(text.rfind("msgstr ") + 8, text.size() - text.rfind("msgstr ") - 10);
  };
  EXPECT_EQ(translation_of("c", "%d%% of % d at %H:%m"), "%d%% OF % d AT %H:%m 5 %% c'{");
  EXPECT_EQ(translation_of("c", "%<PRIu64> bytes"), "%<PRIu64> BYTES 5 %% c'{");
  EXPECT_EQ(translation_of("ruby", "a %<name>s"), "A %<name>s 5 %% c'{");
  EXPECT_EQ(translation_of("no-c", "100% of it"), "100% OF IT 5 % c'{");
  EXPECT_EQ(translation_of("java", "it''s ''{0}'' {1,choice,0#no|1#{1} a}"),
            "IT''S ''{0}'' {1,choice,0#no|1#{1} a} 5 % c''{");
  EXPECT_EQ(translation_of("python-brace", "a {{ b {c!r:>{w}}"), "A {{ B {c!r:>{w}} 5 % c'{{");
  EXPECT_EQ(translation_of("scheme", "Open ~a now"), "OPEN ~a NOW 5 % c'{");
  EXPECT_EQ(translation_of("sh", "open $file"), "OPEN $file 5 % c'{");
}

TEST(PoFile, AMessageWithoutWordsIsNoMatch) {
  EXPECT_THAT(filled_po(po_header() + "msgid \"%s: %s\"\nmsgstr \"\"\n"),
              AllOf(HasSubstr("Copied from the source"), HasSubstr("msgstr \"%s: %s\"")));
}

TEST(PoFile, AnOldEncodingStaysWhileItHoldsTheText) {
  const auto text = [](const char* source) {
    return po_header("", "ISO-8859-1") + "msgid \"" + source + "\"\nmsgstr \"\"\n";
  };
  EXPECT_THAT(filled_po(text("\xe4")), AllOf(HasSubstr("ISO-8859-1"), HasSubstr("msgstr \"\xc4\"")));
  EXPECT_THAT(filled_po(text("\xff")), AllOf(HasSubstr("UTF-8"), HasSubstr("msgid \"ÿ\"\nmsgstr \"Ÿ\"")));
}

}  // namespace
}  // namespace nmt
