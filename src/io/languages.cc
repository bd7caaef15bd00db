#include "io/languages.h"

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/nearest_name.h"

namespace nmt {
namespace {

using CodesByName = std::map<std::string, std::string>;  // The names are folded.

std::string folded(icu::UnicodeString text) {
  std::string bytes;
  return text.foldCase().toUTF8String(bytes);
}

const std::set<std::string>& all_languages() {
  static const std::set<std::string> kCodes = [] {
    std::set<std::string> codes;
    for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) codes.insert(*code);
    for (const char* special : {"mis", "mul", "und", "zxx"}) codes.erase(special);
    return codes;
  }();
  return kCodes;
}

// An empty locale gives each language's own name. The rarer languages are only named in English.
const CodesByName& languages_by_name_in(const std::string& locale) {
  static std::mutex mutex;
  static std::map<std::string, CodesByName> by_locale;
  const std::scoped_lock lock(mutex);
  const auto [names, is_new] = by_locale.try_emplace(locale);
  if (!is_new) return names->second;
  for (const std::string& code : all_languages()) {
    if (code.size() > 2 && locale != "en") continue;
    icu::UnicodeString name;
    icu::Locale(code.c_str()).getDisplayLanguage(icu::Locale((locale.empty() ? code : locale).c_str()), name);
    std::string& known = names->second[folded(name)];
    if (known.empty() || code.size() < known.size()) known = code;
  }
  std::erase_if(names->second, [](const auto& each) { return each.first == each.second; });  // ICU had no name.
  return names->second;
}

CodesByName subtags_by_name() {
  CodesByName subtags = {{"simplified", "hans"}, {"traditional", "hant"}, {"uk", "gb"}, {"419", "419"}};
  for (const char* const* code = icu::Locale::getISOCountries(); *code != nullptr; ++code) {
    icu::UnicodeString name;
    icu::Locale("", *code).getDisplayCountry(icu::Locale::getEnglish(), name);
    subtags[folded(name)] = subtags[ascii_lowercase(*code)] = ascii_lowercase(*code);
  }
  for (int script = USCRIPT_ARABIC; script <= u_getIntPropertyMaxValue(UCHAR_SCRIPT); ++script) {
    const char* code = uscript_getShortName(static_cast<UScriptCode>(script));
    if (code == nullptr) continue;
    for (const char* name : {code, uscript_getName(static_cast<UScriptCode>(script))})
      subtags.emplace(ascii_lowercase(name), ascii_lowercase(code));
  }
  return subtags;
}

}  // namespace

std::string language_name(const std::string& code) {
  icu::UnicodeString name;
  std::string text;
  return icu::Locale(code.c_str()).getDisplayName(icu::Locale::getEnglish(), name).toUTF8String(text);
}

std::string language_of_file(Path file) {
  for (; file.has_extension(); file = file.stem()) {
    std::string code = file.extension().string().substr(1);
    const bool is_lowercase = std::ranges::all_of(code, [](char letter) { return letter >= 'a' && letter <= 'z'; });
    if (code.size() == 2 && is_lowercase && language_name(code) != code) return code;
  }
  return "";
}

std::string normal_language(std::string_view code) {
  constexpr size_t kLongestCode = 100;
  std::string normal = ascii_lowercase(std::string(code.substr(0, kLongestCode)));
  std::ranges::replace(normal, '_', '-');
  return normal;
}

bool is_known_language(const std::string& code) {
  const std::string language = without_region(code);
  const auto is_small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (language.size() < 2 || language.size() > 3 || !std::ranges::all_of(language, is_small)) return false;
  return all_languages().contains(language) ||
         (language.size() == 3 && all_languages().contains(canonical_language(code)));
}

std::string language_named(std::string_view name, const std::vector<std::string>& locales) {
  static const std::vector<std::string> kWidespread = {"en", "", "de", "fr", "es", "it", "pt", "nl", "ru", "zh", "ja"};
  const std::string wanted = folded(icu::UnicodeString::fromUTF8(name));
  for (const auto* list : {&kWidespread, &locales}) {
    for (const std::string& locale : *list) {
      const CodesByName& codes = languages_by_name_in(locale);
      if (const auto found = codes.find(wanted); found != codes.end()) return found->second;
    }
  }
  return "";
}

std::string subtag_named(std::string_view word) {
  static const CodesByName kSubtags = subtags_by_name();
  const auto found = kSubtags.find(folded(icu::UnicodeString::fromUTF8(word)));
  return found != kSubtags.end() ? found->second : "";
}

bool may_be_same_language(const std::string& a, const std::string& b) {
  const auto language = [](const std::string& code) {
    const std::string canonical = canonical_language(code);
    return canonical == "nb" ? "no" : canonical;
  };
  const auto may_agree = [](const std::string& one, const std::string& other) {
    return one.empty() || other.empty() || one == other;
  };
  return !a.empty() && !b.empty() && language(a) == language(b) && may_agree(script_of(a), script_of(b)) &&
         may_agree(icu::Locale(a.c_str()).getCountry(), icu::Locale(b.c_str()).getCountry());
}

std::pair<std::string, std::string> shortest_codes(const std::string& source, const std::string& target) {
  if (without_region(source) == without_region(target)) return {source, target};
  return {without_region(source), without_region(target)};
}

std::string script_of(const std::string& code) {
  if (code == without_region(code)) return "";
  UErrorCode status = U_ZERO_ERROR;
  icu::Locale locale(code.c_str());
  locale.addLikelySubtags(status);
  return locale.getScript();
}

std::string canonical_language(const std::string& code) {
  return icu::Locale::createCanonical(without_region(code).c_str()).getLanguage();
}

std::string code_with_script(const std::string& code) {
  UErrorCode status = U_ZERO_ERROR;
  icu::Locale locale(code.c_str());
  const std::string language = without_region(code).size() == 3 ? without_region(code) : locale.getISO3Language();
  locale.addLikelySubtags(status);
  return language.empty() || *locale.getScript() == 0 ? "" : language + "_" + locale.getScript();
}

bool is_written_without_spaces(char32_t letter) {
  const int breaking = u_getIntPropertyValue(static_cast<UChar32>(letter), UCHAR_LINE_BREAK);
  return breaking == U_LB_IDEOGRAPHIC || breaking == U_LB_COMPLEX_CONTEXT ||
         breaking == U_LB_CONDITIONAL_JAPANESE_STARTER;
}

}  // namespace nmt
