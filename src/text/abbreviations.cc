#include "text/abbreviations.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "io/languages.h"

namespace nmt {
namespace {

// Initials, dotted forms such as U.S and words without a vowel are known by their shape, and need no entry.
struct LanguageRow {
  std::string_view languages;
  bool has_ordinals = false;
  std::string_view titles;
  std::string_view abbreviations;
  std::string_view openers;
};

// These turn up in the text of every language.
constexpr std::string_view kCommonTitles = "Mr Mrs Ms Dr Prof Rev Hon Gen Col Capt Lt Sgt Sen Rep Gov vs e.g i.e cf";
constexpr std::string_view kCommonAbbreviations = "etc Inc Co Corp Bros Ave al ca";

constexpr std::array<LanguageRow, 13> kLanguageRows = {{
    {"en", false,
     "Adm Amb Asst Atty Brig Cmdr Cpl Det Insp Maj Messrs Mx Pres Pvt Reps Sens Supt approx esp excl incl resp viz",
     "Jan Feb Apr Aug Sep Sept Oct Nov Dec Mon Tue Tues Thu Thurs Fri Dept dept Univ Assn Esq Fig fig Figs Vol vol Sec "
     "Eq Ref Ext ext Tel tel min max misc est Calif Fla Mass Conn Mich",
     "A After All Also Although An And Another As At Because Before But By Click Despite Do During Each For From He "
     "Her "
     "Here His How However I If In It Its Many Meanwhile More Most My No Not Now On Once One Or Other Others Our "
     "Please "
     "She Since So Some Such That The Their Then There These They This Those Though To Use We What When Where Which "
     "While Who Why With Yet You Your"},
    {"de lb", true,
     "Hr Hrn Fr Frl Dipl Ing Mag med phil jur rer nat bzw vgl Vgl z.B Z.B d.h u.a inkl exkl zzgl ggf Ggf evtl sog bspw "
     "bzgl gem lt ehem ca insb einschl",
     "usw Abb Abs Abt Anm Art Aufl Kap Tab Tel Mio Min Max min max Sek geb gest allg engl franz lat röm kath ev Jan "
     "Feb "
     "Apr Aug Sep Sept Okt Nov Dez Mo Di Mi Do Sa Fa Pkt Pos Ziff Zi",
     "Aber Alle Allerdings Als Am An Auch Auf Aus Außerdem Bei Beim Bis Bitte Da Dabei Damit Danach Dann Das Dazu Dem "
     "Den "
     "Denn Der Des Die Dies Diese Dieser Dieses Doch Dort Du Ein Eine Einem Einen Einer Einige Er Es Für Hier Ich Ihr "
     "Ihre Im In Klicken Laut Man Mit Nach Nachdem Nun Nur Obwohl Oder Sein Seine Seit Sie So Um Und Viele Von Vor "
     "Während Was Wenn Wer Wie Wir Zu Zum Zur"},
    {"fr", false, "M MM Mme Mmes Mlle Mlles Me Mgr Pr Ste ex env",
     "av apr art chap éd fig tél vol janv févr juil oct nov déc",
     "À Après Au Avec Ce Cela Ces Cet Cette Dans De Des Elle Elles En Et Il Ils Je La Le Les Mais Nous On Par Pour "
     "Quand "
     "Selon Si Sur Un Une Vous"},
    {"es gl ca", false, "Sr Sra Srta Sres Dra Dña Lic Ing Arq Excmo Ilmo Sto Sta Avda Av ej aprox",
     "Ud Uds EE UU pág núm art cap Cía",
     "Al Con Cuando De El Él Ella Ellos En Es Esta Este Esto La Las Lo Los No Para Pero Por Se Según Si Sin Su Un Una "
     "Y Yo"},
    {"pt", false, "Sr Sra Srta Dra Profa Eng Exmo Exma Sto Sta Av ex aprox", "pág art cap Cia Ltda",
     "A As Com De Ela Ele Eles Em Esta Este Eu Isso Mas Na Não No O Os Para Por Quando Se Um Uma"},
    {"it", false, "Sig sig Sigg Dott dott Avv avv Ing ing prof On Arch Mons es", "ecc pag art cap vol",
     "Da Dopo E Gli I Il In La Le Lo Ma Nel Nella Non Per Quando Questa Questo Se Si Un Una"},
    {"nl af", false, "dhr Dhr mevr Mevr mw dr drs ir ing mr prof bijv bv o.a incl excl", "enz afb art",
     "Als Dat De Deze Die Dit Een En Er Het Hij Ik In Maar Met Na Op Voor We Wij Ze Zij"},
    {"da no nb nn is fo", true, "hr fru dr prof f.eks bl.a ca inkl ekskl jf", "osv mio mia evt",
     "Da De Den Denne Der Det Dette Du En Et Han Hun Hvis I Jeg Men Når Og På Vi"},
    {"sv", false, "dr prof t.ex bl.a inkl exkl jfr", "osv dvs",
     "De Den Det Detta Du En Ett Han Hon I Jag Men När Och Om På Vi"},
    {"pl cs sk", true, "dr prof mgr inż Ing Mgr MUDr JUDr doc ul al im św sv np tzw tzv tj m.in např napr resp",
     "itd itp atd apod tys mil", "Ale Je Jest Jeśli Na Nie On Ona Po Pokud Ten To"},
    {"fi et hu hr sr bs sl lv tr eu", true, "dr prof esim pl npr tj tzv Doç Av Sn örn", "jne itd stb",
     "Ama Az Bir Bu De Ez Hän Ja Jos Mutta Se Tämä To"},
    {"ru uk be bg", false, "проф акад доц ул вул им ім св тов см напр т.е т.к гр",
     "др пр тыс млн млрд руб коп стр рис табл гг вв грн",
     "В Вы Если Как Когда Мы На Не Но Он Она Они По После При Это Я"},
    {"hi mr ar fa", false, "डॉ प्रो श्री د أ", "", ""},
}};

void add_words(std::string_view list, StopRules::Words& words) {
  for (const auto word : std::views::split(list, ' ')) words.emplace(word.begin(), word.end());
}

}  // namespace

StopRules stop_rules_of(const std::string& language) {
  const auto is_own = [code = canonical_language(language)](const LanguageRow& row) {
    StopRules::Words languages;
    add_words(row.languages, languages);
    return languages.contains(code);
  };
  const bool is_listed = std::ranges::any_of(kLanguageRows, is_own);
  StopRules rules;
  add_words(kCommonTitles, rules.titles);
  add_words(kCommonAbbreviations, rules.abbreviations);
  for (const LanguageRow& row : kLanguageRows) {
    if (is_listed && !is_own(row)) continue;
    // One language's title is another's word, so among all of them it only may be one.
    add_words(row.titles, is_listed ? rules.titles : rules.abbreviations);
    add_words(row.abbreviations, rules.abbreviations);
    add_words(row.openers, rules.openers);
    rules.has_ordinals = rules.has_ordinals || row.has_ordinals;
  }
  return rules;
}

}  // namespace nmt
