#include "text/language_codes.h"

#include <unicode/locid.h>

#include <algorithm>
#include <map>

#include "base/nearest_name.h"
#include "io/languages.h"

namespace nmt {
namespace {

// What ICU's aliases lack: the models' own codes, Windows's, and the member of a macrolanguage that the models have
// in its place.
const std::map<std::string, std::string, std::less<>> kOtherCodes = {
    {"pob", "pt_BR"},      {"ns", "nso"},  {"zhs", "zh_Hans"}, {"zht", "zh_Hant"}, {"zh_chs", "zh_Hans"},
    {"zh_cht", "zh_Hant"}, {"no", "nb"},   {"nor", "nb"},      {"pbt", "ps"},      {"quy", "qu"},
    {"fuv", "ff"},         {"taq", "tmh"}, {"gom", "kok"},     {"mww", "hmn"},     {"zlm", "ms"}};

std::string likely_script(icu::Locale locale) {
  UErrorCode status = U_ZERO_ERROR;
  locale.addLikelySubtags(status);
  return locale.getScript();
}

// NLLB writes Korean's script as Hang.
std::string same_for_korean(const std::string& script) { return script == "Hang" ? "Kore" : script; }

// yue for zh_yue, in which the first part is only the macrolanguage.
std::string without_macrolanguage(const std::string& code) {
  const std::string rest = code.substr(std::min(without_region(code).size() + 1, code.size()));
  const std::string second = without_region(rest);
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  return second.size() == 3 && std::ranges::all_of(second, is_letter) && language_name(second) != second ? rest : code;
}

}  // namespace

LanguageCode::LanguageCode(std::string code) {
  code = ascii_lowercase(std::move(code));
  std::ranges::replace(code, '-', '_');
  code =
      kOtherCodes.contains(code) && code != without_region(code) ? kOtherCodes.at(code) : without_macrolanguage(code);
  const std::string first = without_region(code);
  spelling_ = first.size() == 2 ? icu::Locale(first.c_str()).getISO3Language() : first;
  const auto other = kOtherCodes.find(first);
  const icu::Locale meant = icu::Locale::createCanonical((other != kOtherCodes.end() ? other->second : first).c_str());
  const icu::Locale given(code.c_str());
  language_ = meant.getLanguage();
  given_script_ = same_for_korean(*given.getScript() != 0 ? given.getScript() : meant.getScript());
  region_ = *given.getCountry() != 0 ? given.getCountry() : meant.getCountry();
  usual_script_ = likely_script(icu::Locale(language_.c_str()));
  script_ = given_script_.empty() ? likely_script({language_.c_str(), region_.c_str()}) : given_script_;
}

std::optional<LanguageCode::Distance> LanguageCode::distance_to(const LanguageCode& offered) const {
  if (language_.empty() || language_ != offered.language_) return std::nullopt;
  const bool tells_script = !given_script_.empty() || !region_.empty();
  const bool differs = tells_script && script_ != offered.script_;
  const bool insists = !given_script_.empty() || script_ != usual_script_;
  if (differs && insists && !offered.given_script_.empty()) return std::nullopt;
  const int region = region_ == offered.region_ ? 0 : offered.region_.empty() ? 1 : 2;
  return Distance{differs ? 1 : 0, region, spelling_ == offered.spelling_ ? 0 : 1,
                  tells_script == offered.given_script_.empty() ? 1 : 0};
}

bool LanguageCode::needs_other_script_than(const LanguageCode& offered) const {
  return script_ != usual_script_ && script_ != offered.script_;
}

std::string LanguageCode::name() const {
  if (language_name(language_) == language_) return "";
  const bool shows_script = !given_script_.empty() && (given_script_ != usual_script_ || language_ == "zh");
  return language_name(language_ + (shows_script ? "_" + given_script_ : "") + (region_.empty() ? "" : "_" + region_));
}

}  // namespace nmt
