#include "text/placeholder_kinds.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/utf8.h"

namespace nmt {
namespace {

// The first that matches counts.
std::string one_of(std::initializer_list<std::string> patterns) { return fmt::format("{}", fmt::join(patterns, "|")); }

// Of the scripts with spaces between their words. \w would mean other letters to Python than to ICU.
constexpr const char* kAccented =
    R"(\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u024F\u0300-\u052F\u0531-\u0556\u0561-\u0587)"
    R"(\u05D0-\u05EA\u0620-\u0669\u066E-\u06D3\u0900-\u0963\u0966-\u0DFF\u10A0-\u10FA\u1E00-\u1FFF)";

std::string with_letters(const char* pattern) { return utf8::replace_all(pattern, "\\L", kAccented); }

std::string markup_pattern() {
  const std::string name = with_letters(R"([A-Za-z][A-Za-z0-9_:.\L-]*)");
  const std::string flag =
      "(?:allowfullscreen|async|autofocus|autoplay|checked|controls|defer|disabled|download|hidden|loop|multiple|"
      "muted|novalidate|nowrap|open|readonly|required|reversed|selected|translate|(?:data|aria|v|ng)-[a-z0-9:.-]+)";
  const std::string bare_attributes = R"((?:[ \t]+[A-Za-z:@#*][A-Za-z0-9_:.-]*){1,8} *)";
  // An apostrophe or an accent inside a word is part of that word, and a translation needn't have it.
  const std::string apostrophe = "&(?:apos|rsquo|#0?39|#x27|#8217);";
  const std::string accent = "&[A-Za-z]{1,2}(?:uml|acute|grave|circ|tilde|cedil|ring|slash|caron|lig);";
  const std::string in_a_word =
      one_of({"(?<=[A-Za-z])" + apostrophe + "[A-Za-z]", apostrophe + "(?:[stdm]|re|ll|ve)(?![A-Za-z])",
              "(?<=[A-Za-z])" + accent, accent + "[A-Za-z]"});
  return one_of({R"(<!--(?:(?!<!--).){0,1000}?-->|<!\[CDATA\[|\]\]>|<![A-Z][^<>]*>|<![Dd]octype[^<>]*>|<\?[^<>]*\?>)",
                 "</?[0-9]{1,3}/?>", "</?" + name + R"((?:[ \t]*|[ \t](?=[^<>]*=)(?:"[^"<]*"|'[^'<]*'|[^<>"'])*)/?>)",
                 "<" + name + R"((?: +[^ <>="']+(?:="[^"]{0,300}")?){1,8} */?>(?<=["/]>))",  // A value may hold a tag.
                 // Words without values might be text, as in <your name>. These are not.
                 "<" + name + "(?: +" + flag + ")+ *>", "<(" + name + ")" + bare_attributes + R"(>(?=.{0,400}?</\1>))",
                 "(?!" + in_a_word + ")&(?:[A-Za-z][A-Za-z0-9.]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"});
}

std::string printf_pattern() {
  const std::string conversion =
      R"((?:[0-9]+\$|\([A-Za-z0-9_.]+\)|<[A-Za-z0-9_]+>)?[-+#0',]?(?:[1-9][0-9]?(?![A-F])|\*)?(?:\.(?:[0-9]+|\*))?)"
      R"((?:hh?|ll?|[Lzjt])?(?:[diuxXeEfgGcsp@]|[Sn](?![A-Za-z])|(?<=\))r))";
  const std::string enclosed = "[A-Za-z_][A-Za-z0-9_.-]{1,60}%";
  // %sbold is more likely %s before a word, and %dpx is %d before a unit.
  const std::string named = "[A-Z]{3}[A-Z0-9_]*|[a-z]+_[a-z0-9_]+|[a-rt-z][a-z]{3,}|[A-Z][a-z]{3,}";
  return one_of(
      {"(?:%" + enclosed + "){1,8}(?![A-Za-z0-9%])",
       "(?<![0-9%])%(?:" +
           one_of({"(?<![A-Za-z]%)(?:" + named + ")", "#@[A-Za-z0-9_]{1,60}@", conversion, "L?[1-9](?![0-9A-F])"}) +
           ")",
       R"((?:(?<![A-Za-z0-9])[A-Za-z]:\\|\\\\)(?:[A-Za-z0-9_.()-]{1,40}(?: [A-Z(][A-Za-z0-9_.()-]{0,40}){0,3}\\)*[!#-;=?-~]*[A-Za-z0-9\\])",  // C:\new has no line break.
       R"(\\r\\n|\\[nrt])"});
}

std::string braces_pattern() {
  return one_of(
      {R"(\{\{\{[^{}]{1,80}\}\}\}|\$?\{\{[^{}]{1,80}\}\}|\{%[^{}]{1,200}%\}|\{ ?[$-][A-Za-z0-9_.-]{1,80} ?\})",
       R"(\{ *[A-Za-z0-9_.]{1,40} *, *(?:number|date|time|spellout|ordinal|duration) *(?:,[^{}]{1,80})?\})",
       R"(\{[0-9]{1,2}(?:,-?[0-9]+)?:[^{}]{1,40}\})",
       with_letters(R"([$#%]?\{[A-Za-z0-9_.:,!\[\]<>^+#%\L-]{0,80}\})")});
}

std::string urls_pattern() {
  // In a script without spaces, the text goes on right after an address. So its letters count only as a whole step.
  const std::string step = R"((?<=[/=#_])[\u30A1-\u30FF\u4E00-\u9FFF\uAC00-\uD7A3]+)";
  const std::string brackets = with_letters(R"(\([!#-'*-;=?-~\L]*\))");
  const std::string last = with_letters(R"([#-&*+/-9=@-Z_a-z~\L-])");
  const std::string letters = with_letters(R"(A-Za-z0-9\L)");
  return one_of({R"((?:(?<![A-Za-z])[a-z]{2,12}://|(?:https?|ftp|HTTPS?)://|(?<![A-Za-z0-9])www\.))" +
                     with_letters(R"((?:[!'.,:;?\[\\\]^`{|}]{0,8}(?:)") + one_of({last, brackets, step}) + "))+",
                 "(?<![" + letters + "._+-])(?:mailto:)?[" + letters + "._+-]{1,64}@[" + letters + R"(-]{1,63}(?:\.[)" +
                     letters + "-]{1,63})+"});
}

}  // namespace

const std::map<std::string, std::string>& placeholder_kinds(TextRules rules) {
  static const std::map<std::string, std::string> kFormat3 = {{"markup", markup_pattern()},
                                                              {"printf", printf_pattern()},
                                                              {"braces", braces_pattern()},
                                                              {"urls", urls_pattern()}};
  static const std::map<std::string, std::string> kFormat2 = {
      {"markup",
       R"(<!--[^<>]*-->|</?[0-9]{1,3}/?>|</?[A-Za-z][A-Za-z0-9_:.-]*(?: *| (?=[^<>]*=)(?:"[^"<]*"|'[^'<]*'|[^<>"'])*)/?>)"},
      {"printf",
       R"((?<![0-9%])%(?:(?:[0-9]+\$|\([A-Za-z0-9_]+\))?[-+#0]?(?:[1-9][0-9]?(?![A-F])|\*)?(?:\.(?:[0-9]+|\*))?(?:hh?|ll?|[Lzjt])?[diuxXeEfgGcsp@]|[1-9](?![0-9A-F])))"},
      {"braces", R"(\{\{[^{}]{1,80}\}\}|[$#%]?\{[A-Za-z0-9_.:,!\[\]<>^+#%-]{0,80}\})"},
      {"urls",
       R"((?:(?:https?|ftp)://|(?<![A-Za-z0-9])www\.)[!#-;=?-~]*[#-&*+/-9=@-Z_a-z~-]|(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63})+)"}};
  return rules == TextRules::kFormat2 ? kFormat2 : kFormat3;
}

std::vector<std::string> with_kinds(std::vector<std::string> kinds, const std::vector<std::string>& more) {
  for (const std::string& kind : more) {
    if (std::ranges::count(kinds, kind) == 0) kinds.emplace_back(kind);
  }
  return kinds;
}

std::vector<std::string> with_usual_kinds(std::vector<std::string> kinds) {
  return with_kinds(std::move(kinds), {"markup", "printf", "braces", "urls"});
}

}  // namespace nmt
