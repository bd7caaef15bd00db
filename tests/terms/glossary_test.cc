#include "terms/glossary.h"

#include "support/scratch.h"

namespace nmt {
namespace {

// As the line has them, each with its first translation.
std::vector<std::string> terms_in(const std::string& line, const std::vector<TextPair>& entries,
                                  const std::string& language = "en") {
  std::vector<std::string> found;
  for (const FoundTerm& term : Glossary(entries, language, "de").find(line))
    found.push_back(line.substr(term.begin, term.end - term.begin) + "=" + term.translations.front());
  return found;
}

TEST(Glossary, MatchesWholeWordsInAnyCaseAndWithTheirEndings) {
  const std::vector<TextPair> entries = {{"form", "F"}, {"box", "B"}, {"entry", "E"}, {"save", "S"}, {"car", "C"}};
  EXPECT_THAT(terms_in("FORMS, boxes and Entries: saving a form's car.", entries),
              ElementsAre("FORMS=F", "boxes=B", "Entries=E", "saving=S", "form=F", "car=C"));
  EXPECT_THAT(terms_in("Format the platform, toolbox, card and form_name with care.", entries), ElementsAre());
}

TEST(Glossary, TakesTheLongestAndThenTheOneThatIsWrittenAlike) {
  const std::vector<TextPair> entries = {{"text", "T"}, {"box", "B"},  {"text box", "TB"}, {"box plot tool", "BPT"},
                                         {"word", "w"}, {"Word", "W"}, {"setting", "SG"},  {"set", "S"}};
  EXPECT_THAT(terms_in("Text\u00A0boxes, a text-box, a text box plot tool", entries),
              ElementsAre("Text\u00A0boxes=TB", "text-box=TB", "text=T", "box plot tool=BPT"));
  EXPECT_THAT(terms_in("a word in Word, a setting", entries), ElementsAre("word=w", "Word=W", "setting=SG"));
  EXPECT_THAT(terms_in("Words and words", entries), ElementsAre("Words=W", "words=w"));
}

TEST(Glossary, AShortAbbreviationNeedsItsCapitals) {
  EXPECT_THAT(terms_in("Ask IT about it, in html.", {{"IT", "EDV"}, {"HTML", "HTML"}}),
              ElementsAre("IT=EDV", "html=HTML"));
}

TEST(Glossary, NeverMatchesInsideAPlaceholder) {
  EXPECT_THAT(terms_in("<a class=\"file\">file</a> {file} http://x.org/file ｟file｠ %s", {{"file", "D"}, {"s", "S"}}),
              ElementsAre("file=D"));
}

TEST(Glossary, LeavesPathsAndFileNamesAlone) {
  EXPECT_THAT(terms_in("/user/x a/user/b C:\\user user.txt a.user user@host, but group/user.", {{"user", "A"}}),
              ElementsAre("user=A"));
}

TEST(Glossary, TwoTermsInARowMayBecomeOneWord) {
  const std::vector<TextPair> entries = {{"image", "Abbild"}, {"file", "Akte"}};
  const Glossary glossary(entries, "en", "de");
  EXPECT_THAT(glossary.missing(glossary.find("image files"), "Abbildakten"), ElementsAre());
  EXPECT_THAT(glossary.missing(glossary.find("a file"), "Kontakte"), ElementsAre(0));
}

TEST(Glossary, AnotherPlusMakesAnotherName) {
  const std::vector<TextPair> entries = {{"C++", "C++"}};
  const Glossary glossary(entries, "en", "de");
  EXPECT_THAT(glossary.missing(glossary.find("in C++"), "in C++"), ElementsAre());
  EXPECT_THAT(glossary.missing(glossary.find("in C++"), "in C+++ oder"), ElementsAre(0));
}

TEST(Glossary, ReadsOtherScriptsAndUnicodeForms) {
  EXPECT_THAT(
      terms_in("京都の金閣寺でiPhoneを買う", {{"金閣", "a"}, {"金閣寺", "b"}, {"京都", "c"}, {"iphone", "d"}}, "ja"),
      ElementsAre("京都=c", "金閣寺=b", "iPhone=d"));
  EXPECT_THAT(terms_in("ฉันรักประเทศไทยมาก", {{"ประเทศไทย", "Thailand"}}, "th"), ElementsAre("ประเทศไทย=Thailand"));
  EXPECT_THAT(terms_in("Новую книгу на столе в столице", {{"новая книга", "n"}, {"стол", "s"}}, "ru"),
              ElementsAre("Новую книгу=n", "столе=s"));
  EXPECT_THAT(terms_in("Die GRO\u0308SSE der Bänder", {{"Größe", "size"}, {"Band", "ribbon"}}, "de"),
              ElementsAre("GRO\u0308SSE=size", "Bänder=ribbon"));
  EXPECT_THAT(terms_in("ＮＨＫのテレビ", {{"NHK", "n"}, {"ﾃﾚﾋﾞ", "t"}}, "ja"), ElementsAre("ＮＨＫ=n", "テレビ=t"));
  EXPECT_THAT(terms_in("talossani", {{"talo", "house"}}, "fi"), ElementsAre("talossani=house"));
}

TEST(Glossary, ANameKeepsItsCapitalsUnlessTheWholeLineHasThem) {
  const std::vector<TextPair> entries = {{"suite", "LibreOffice Calc"}};
  const Glossary glossary(entries, "en", "de");
  for (const auto& [translation, missed] : {std::pair{"Mit LibreOffice-Calc", 0},
                                            {"MIT LIBREOFFICE CALC", 0},
                                            {"Mit Libreoffice Calc", 1},
                                            {"Mit LibreOffice CALC", 1}})
    EXPECT_EQ(glossary.missing(glossary.find("suite"), translation).size(), missed) << translation;
}

TEST(Glossary, ScoresEachPlaceOfATermByAnyOfItsTranslations) {
  const std::vector<TextPair> entries = {{"toolbar", "Werkzeugband"}, {"toolbar", "Leiste"}, {"file", "Akte"}};
  const std::vector<std::string> sources = {"toolbars", "toolbar icon", "a toolbar, a toolbar", "toolbar", "file", "x"};
  const std::vector<std::string> translations = {"<b>Werkzeug</b>bänder",      "Leistensymbol",
                                                 "eine Leiste, ein Band",      "Symbolleiste",
                                                 "<a href=\"Akte\">Datei</a>", "x"};
  const TermScore score = score_terms(Glossary(entries, "en", "de"), sources, translations);
  EXPECT_DOUBLE_EQ(score.percent.value_or(0), 50);
  ASSERT_EQ(score.missed.size(), 2);
  EXPECT_EQ(std::tuple(score.missed[0].source, score.missed[0].missed, score.missed[0].found),
            std::tuple("toolbar", 2, 5));
  EXPECT_EQ(score.missed[1].translation, "Akte");
}

}  // namespace
}  // namespace nmt
