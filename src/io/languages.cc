#include "io/languages.h"

#include <unicode/locid.h>
#include <unicode/uchar.h>

#include <algorithm>

namespace nmt {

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

std::string language_named(std::string_view word, const std::string& locale) {
  const icu::UnicodeString wanted = icu::UnicodeString::fromUTF8(word);
  for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) {
    if (std::string_view(*code).size() != 2) continue;
    const icu::Locale language(*code);
    if (wanted.caseCompare(*code, 0) == 0) return *code;
    for (const icu::Locale& in : {icu::Locale::getEnglish(), language, icu::Locale(locale.c_str())}) {
      if (icu::UnicodeString name; wanted.caseCompare(language.getDisplayLanguage(in, name), 0) == 0) return *code;
    }
  }
  return "";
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
