#include "base/random.h"
#include "io/memory_reader.h"
#include "support/scratch.h"

namespace nmt {
namespace {

std::string tuv(const std::string& language, const std::string& segment) {
  return fmt::format(R"(<tuv xml:lang="{}"><seg>{}</seg></tuv>)", language, segment);
}

// Source and target in turn.
std::vector<std::string> read_tmx(const std::string& units, const ReadOptions& options = {},
                                  const std::string& prolog = "") {
  const Scratch scratch;
  MemoryReader reader(
      scratch.write("a.tmx", prolog + R"(<tmx><header srclang="EN-us"/><body><tu>)" + units + "</tu></body></tmx>"),
      options);
  std::vector<std::string> lines;
  for (TextPair pair; reader.next(pair);) lines.insert(lines.end(), {pair.source, pair.target});
  return lines;
}

TEST(Tmx, GivesBackAnyText) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"a", "a"},          {"&", "&amp;"},
      {"<", "&#60;"},      {"猫", "&#x732B;"},
      {"😀", "😀"},        {"<b>", "<![CDATA[<b>]]>"},
      {"x y", "x \n\t y"}, {"", "<ph>&lt;img/><sub>no</sub></ph>"},
      {"h", "<hi>h</hi>"}, {"", "<!-- c -->"}};
  RandomStream random(1);
  std::string units;
  std::vector<std::string> expected;
  for (int unit = 0; unit < 3000; ++unit) {  // Many blocks of the file.
    for (const char* language : {"en-US", "de"}) {
      std::string segment = "s";
      std::string& text = expected.emplace_back("s");
      for (uint64_t left = random.below(20); left > 0; --left) {
        const auto& [plain, written] = spellings[random.below(spellings.size())];
        text += plain;
        segment += written;
      }
      units += (unit > 0 && language[0] == 'e' ? "</tu><tu><note>n</note>" : "") + tuv(language, segment);
    }
  }
  EXPECT_EQ(read_tmx(units), expected);
}

TEST(Tmx, PlaceholdersKeepTheirNumbersWhenTheyMove) {
  const auto both = [](const std::string& source, const std::string& target) {
    return read_tmx(tuv("en", source) + tuv("de", target), {.placeholders = true});
  };
  EXPECT_THAT(both(R"(<bpt i="7" x="4"/>a<ept i="7"/> <bpt i="8" x="5"/>b<ept i="8"/><ph/>)",
                   R"(<ph/><bpt i="1" x="5"/>B<ept i="1"/> <bpt i="2" x="4"/>A<ept i="2"/>)"),
              ElementsAre("｟1｠a｟/1｠ ｟2｠b｟/2｠｟3/｠", "｟3/｠｟2｠B｟/2｠ ｟1｠A｟/1｠"));
  EXPECT_THAT(both("<ph>%s</ph>a<ph>%d</ph>", "<ph>%d</ph>A<ph>%s</ph><it/>"),
              ElementsAre("｟1/｠a｟2/｠", "｟2/｠A｟1/｠｟3/｠"));
  // Opened in an earlier segment.
  EXPECT_THAT(both(R"(a<ept i="4"/> b)", R"(B A<ept i="4"/>)"), ElementsAre("a｟/1｠ b", "B A｟/1｠"));
}

TEST(Tmx, PicksSidesByLanguageOrListsThem) {
  const std::string units =
      tuv("de_AT", "at") + tuv("fr", "fr") + tuv("EN", "en") + tuv("de-DE", "de") + "</tu><tu>" + tuv("it", "it");
  EXPECT_THAT(read_tmx(units, {"FR-ca", "de-at"}), ElementsAre("fr", "at"));
  for (const ReadOptions& options : {ReadOptions{}, {"en", "de"}, {"en", "nl"}})
    EXPECT_THAT(refusal([&] { read_tmx(units, options); }), HasSubstr("de-at, de-de, en, fr, it."));
  EXPECT_THAT(read_tmx(tuv("en-GB", "colour") + tuv("en-US", "color")), ElementsAre("color", "colour"));
  EXPECT_THAT(read_tmx(tuv("en", "a") + tuv("de", "b"), {"", "en"}), ElementsAre("b", "a"));
  EXPECT_THAT(read_tmx(tuv("de-CH", "ss") + tuv("de-DE", "ß"), {"de", "de-CH"}), ElementsAre("ß", "ss"));
  EXPECT_THAT(read_tmx(tuv("en", "a") + tuv("zh-CN", "猫") + tuv("zh-TW", "貓"), {"en", "zh-Hant"}),
              ElementsAre("a", "貓"));
}

TEST(Tmx, IsReadInTheEncodingThatItDeclares) {
  const std::vector<std::array<std::string, 3>> cases = {{"windows-1252", "\x80 \xfc", "€ ü"},
                                                         {"Shift_JIS", "\x94\x4c", "猫"},
                                                         {"KOI8-R", "\xcb\xcf\xd4", "кот"},
                                                         {"GB2312", "\xc3\xa8", "猫"},
                                                         {"UTF-16", "猫", "猫"}};
  const auto declaring = [](const std::string& name) { return "<?xml version='1.0' encoding='" + name + "'?>"; };
  for (const auto& [name, bytes, text] : cases)
    EXPECT_THAT(read_tmx(tuv("en", "a") + tuv("de", bytes), {}, declaring(name)), ElementsAre("a", text)) << name;
  EXPECT_THAT(refusal([&] { read_tmx("", {}, declaring("martian")); }), HasSubstr("'martian', which is unknown"));
}

TEST(Tmx, ControlCharactersAndCodesForBreaksJoinNoWords) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"E&#x1E;Post", "E-Post"},
                                                                  {"a\vb&#12;c", "a b c"},
                                                                  {"Sil\x1f"
                                                                   "be&#0;&#xFFFF;",
                                                                   "Silbe"},
                                                                  {"&amp;#1;", "&#1;"},
                                                                  {R"(a<ph type="lb"/>b)", "a b"},
                                                                  {"a <ph>&lt;BR /></ph> b", "a b"},
                                                                  {R"(a<ph>\n</ph>b)", "a b"},
                                                                  {"a<ph>&lt;w:tab/></ph>b", "a b"},
                                                                  {"a<bpt>&lt;b></bpt>b<ph>&lt;table></ph>c", "abc"}};
  for (const auto& [written, text] : cases) EXPECT_EQ(read_tmx(tuv("en", "x") + tuv("de", written)).back(), text);
  std::string references;  // Some lie across the end of a block.
  for (int i = 0; i < 40'000; ++i) references += "&#x1E;x";
  EXPECT_EQ(read_tmx(tuv("en", "x") + tuv("de", references)).back().size(), 80'000);
}

TEST(Tmx, TwoScriptsOfOneLanguageAreNotMixed) {
  const auto units = [](const char* first, const char* second) {
    return tuv("en", "a") + tuv(first, "1") + "</tu><tu>" + tuv("en", "b") + tuv(second, "2");
  };
  for (const auto& [first, second] : {std::pair{"zh-CN", "zh-TW"}, {"sr-Latn", "sr-Cyrl-RS"}})
    EXPECT_THAT(refusal([&] { read_tmx(units(first, second)); }), HasSubstr("different scripts"));
  EXPECT_THAT(read_tmx(units("zh-CN", "zh-TW"), {"en", "zh-TW"}), ElementsAre("b", "2"));
  for (const auto& [first, second] : {std::pair{"zh-HK", "zh-TW"}, {"de-AT", "de-DE"}})
    EXPECT_THAT(read_tmx(units(first, second)), ElementsAre("a", "1", "b", "2"));
}

TEST(Tmx, LoadsNoExternalEntityAndExpandsNoEndlessOne) {
  const Scratch scratch;
  const std::string secret = scratch.write("secret", "<!ENTITY e 'secret'>").string();
  const auto why = [](const std::string& prolog) {
    return refusal([&] { read_tmx(tuv("en", "&e;") + tuv("de", "b"), {}, prolog); });
  };
  EXPECT_THAT(why("<!DOCTYPE tmx [<!ENTITY e SYSTEM '" + secret + "'>]>"), HasSubstr("never loaded"));
  EXPECT_THAT(why("<!DOCTYPE tmx SYSTEM '" + secret + "'>"), HasSubstr("&e; is not defined"));
  std::string entities = "<!ENTITY e0 'aaaaaaaaaa'>";
  for (int level = 1; level < 40; ++level) entities += fmt::format("<!ENTITY e{0} '&e{1};&e{1};'>", level, level - 1);
  EXPECT_THAT(why("<!DOCTYPE tmx [" + entities + "<!ENTITY e '&e39;'>]>"), HasSubstr("amplification"));
}

}  // namespace
}  // namespace nmt
