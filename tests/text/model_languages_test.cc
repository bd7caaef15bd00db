#include "text/model_languages.h"

#include "support/scratch.h"

namespace nmt {
namespace {

using Tokens = std::vector<std::string>;

void expect_tokens(const Tokens& offered, const std::map<std::string, Tokens>& expected) {
  for (const auto& [code, tokens] : expected)
    EXPECT_EQ(ModelLanguages::with_tags(offered).tags_for(code), tokens) << code;
}

TEST(LanguageTokens, NllbHasTheMembersOfMacrolanguagesAndTheirScripts) {
  expect_tokens(
      {"eng_Latn", "pbt_Arab", "nno_Latn", "nob_Latn", "quy_Latn", "fuv_Latn", "pes_Arab", "prs_Arab", "aka_Latn",
       "twi_Latn", "kor_Hang", "jpn_Jpan", "zho_Hans", "zho_Hant", "yue_Hant", "srp_Cyrl", "tgl_Latn", "heb_Hebr",
       "arb_Arab", "arz_Arab", "zsm_Latn", "swh_Latn", "azj_Latn", "azb_Arab", "kmr_Latn", "ckb_Arab", "por_Latn"},
      {{"ps", {"pbt_Arab"}},
       {"ps-AF", {"pbt_Arab"}},
       {"no", {"nob_Latn"}},
       {"no-NO", {"nob_Latn"}},
       {"nn-NO", {"nno_Latn"}},
       {"qu-PE", {"quy_Latn"}},
       {"ff", {"fuv_Latn"}},
       {"fa", {"pes_Arab"}},
       {"fa-IR", {"pes_Arab"}},
       {"fa-AF", {"prs_Arab"}},
       {"prs", {"prs_Arab"}},
       {"tw", {"twi_Latn"}},
       {"ak", {"aka_Latn"}},
       {"ko-KR", {"kor_Hang"}},
       {"ja-JP", {"jpn_Jpan"}},
       {"zh-CN", {"zho_Hans"}},
       {"zh_HK", {"zho_Hant"}},
       {"zh-Hans-HK", {"zho_Hans"}},
       {"zh-CHT", {"zho_Hant"}},
       {"zh-yue", {"yue_Hant"}},
       {"zh", {"zho_Hans", "zho_Hant"}},
       {"sr-RS", {"srp_Cyrl"}},
       {"sr-Latn", {}},
       {"srp_Latn", {}},
       {"fil-PH", {"tgl_Latn"}},
       {"iw", {"heb_Hebr"}},
       {"ar-EG", {"arb_Arab"}},
       {"ms", {"zsm_Latn"}},
       {"sw-KE", {"swh_Latn"}},
       {"az", {"azj_Latn"}},
       {"ku", {"kmr_Latn"}},
       {"pt_BR", {"por_Latn"}},
       {"EN-us", {"eng_Latn"}},
       {"gsw", {}},
       {"", {}}});
}

TEST(LanguageTokens, OpusHasRegionsAndScriptsBesideThePlainLanguage) {
  expect_tokens({">>pob<<", ">>por<<", ">>cmn<<", ">>cmn_Hans<<", ">>cmn_Hant<<", ">>srp_Cyrl<<", ">>srp_Latn<<"},
                {{"pt-BR", {">>pob<<"}},
                 {"pt", {">>por<<"}},
                 {"pt-PT", {">>por<<"}},
                 {"pt-AO", {">>por<<"}},
                 {"zh", {">>cmn<<"}},
                 {"zh-CN", {">>cmn_Hans<<"}},
                 {"zh-TW", {">>cmn_Hant<<"}},
                 {"sr-Latn-RS", {">>srp_Latn<<"}},
                 {"sr", {">>srp_Cyrl<<", ">>srp_Latn<<"}},
                 {">>pt<<", {}}});
  expect_tokens(
      {">>pt<<", ">>pt_br<<", ">>pt_BR<<", ">>es<<", ">>es_MX<<"},
      {{">>pt_br<<", {">>pt_br<<"}}, {"pt-BR", {">>pt_BR<<"}}, {"es-mx", {">>es_MX<<"}}, {"es-419", {">>es<<"}}});
}

TEST(LanguageTokens, M2m100AndMadladHaveCodesOfTheirOwn) {
  expect_tokens({"__no__", "__ns__", "__tl__", "__ps__", "__zh__"}, {{"nb", {"__no__"}},
                                                                     {"nb-NO", {"__no__"}},
                                                                     {"nn", {}},
                                                                     {"nso", {"__ns__"}},
                                                                     {"fil", {"__tl__"}},
                                                                     {"pbt_Arab", {"__ps__"}},
                                                                     {"zh-TW", {"__zh__"}}});
  expect_tokens({"<2no>", "<2zh>", "<2zh_Hant>", "<2fr>", "<2fr_CA>", "<2hi>", "<2hi_Latn>"},
                {{"nb", {"<2no>"}},
                 {"zh-CN", {"<2zh>"}},
                 {"zh-TW", {"<2zh_Hant>"}},
                 {"fr-CA", {"<2fr_CA>"}},
                 {"fr-BE", {"<2fr>"}},
                 {"hi-IN", {"<2hi>"}},
                 {"hin_Latn", {"<2hi_Latn>"}}});
}

TEST(LanguageTokens, ANewLanguageWithARegionTakesTheModelsForm) {
  EXPECT_EQ(ModelLanguages::with_tags({">>deu<<"}).new_tag("gsw-CH"), ">>gsw_CH<<");
  EXPECT_EQ(ModelLanguages::with_tags({"__de__"}).new_tag("gsw-CH"), "__gsw__");
  EXPECT_EQ(ModelLanguages::with_tags({"deu_Latn"}).new_tag("sr-Latn-RS"), "srp_Latn");
}

TEST(ModelLanguages, AModelThatWasTrainedHereIsAskedByItsPairs) {
  ModelLanguages languages;
  for (const char* prefix : {"<2de> <bt>", "<2de>", "<2pt>", "<2pt-BR>"}) languages.add_trained({"en", "de", {prefix}});
  languages.add_trained({"en", "gsw", {"in Mundart:"}});
  const auto prefix_for = [&](const OptionValues& given) {
    return languages.prefixes_to_translate({.prefixes = {"<2pt>"}, .languages = {"en", "de"}}, given).source;
  };
  EXPECT_EQ(prefix_for(Json::object()), "<2pt>");
  EXPECT_EQ(prefix_for({{"source_language", "en"}}), "<2pt>");
  EXPECT_EQ(prefix_for({{"target_language", "de-AT"}}), "<2de>");
  EXPECT_EQ(prefix_for({{"target_language", "pt-BR"}}), "<2pt-BR>");
  EXPECT_EQ(prefix_for({{"target_language", "gsw"}}), "in Mundart:");
  EXPECT_EQ(prefix_for({{"target_language", "de"}, {"features_prefix", "<2pt>"}}), "<2pt>");
  EXPECT_THAT(refusal([&] { prefix_for({{"target_language", "fi"}}); }), HasSubstr("en to de, en to gsw, en to pt"));
}

TEST(ModelLanguages, ThePrefixOfBackTranslationsNamesNoLanguage) {
  ModelLanguages languages;
  languages.add_trained({"en", "de", {"<bt>"}});
  EXPECT_EQ(languages.prefixes_to_translate({.languages = {"en", "de"}}, {{"target_language", "de"}}).source, "");
}

}  // namespace
}  // namespace nmt
