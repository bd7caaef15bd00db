#include "checkpoint/language_tokens.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
#include "checkpoint/language_codes.h"
#include "io/languages.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kTagBrackets = {
    {{">>", "<<"}, {"<2", ">"}, {"__", "__"}}};

std::pair<std::string_view, std::string_view> brackets_of(std::string_view token) {
  for (const auto& brackets : kTagBrackets) {
    if (token.starts_with(brackets.first) && token.size() > 4 && token.ends_with(brackets.second)) return brackets;
  }
  return {};
}

// zh_Hant for <2zh_Hant> and for zh-Hant.
std::string code_in(std::string_view token) {
  const auto [start, end] = brackets_of(token);
  return utf8::replace_all(token.substr(start.size(), token.size() - start.size() - end.size()), "-", "_");
}

std::string bare_code(std::string_view token) { return ascii_lowercase(code_in(token)); }

// OPUS-MT has tokens that differ only in case.
std::vector<std::string> tokens_spelt(const Origin& origin, const std::string& code) {
  std::vector<std::string> tokens;
  for (const auto spelling : {code_in, bare_code}) {
    std::ranges::copy_if(origin.language_tokens, std::back_inserter(tokens),
                         [&](const std::string& token) { return spelling(token) == spelling(code); });
    if (!tokens.empty()) break;
  }
  return tokens;
}

std::vector<std::string> nearest_tokens(const Origin& origin, const std::string& code) {
  const LanguageCode wanted(code_in(code));
  std::map<LanguageCode::Distance, std::vector<std::string>> by_distance;
  for (const std::string& token : origin.language_tokens) {
    if (const auto distance = wanted.distance_to(LanguageCode(code_in(token)))) by_distance[*distance].push_back(token);
  }
  return by_distance.empty() ? std::vector<std::string>() : by_distance.begin()->second;
}

std::string describe_tokens(const std::vector<std::string>& tokens) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> described;
  for (const std::string& token : std::span(tokens).first(std::min(tokens.size(), kMostListed))) {
    const std::string name = LanguageCode(code_in(token)).name();
    described.push_back(name.empty() ? token : fmt::format("{} ({})", token, name));
  }
  return fmt::format("{}{}", fmt::join(described, ", "), tokens.size() > kMostListed ? " and more" : "");
}

// By their spelling, or by the English name of their language.
std::vector<std::string> similar_tokens(const Origin& origin, const std::string& code) {
  const std::string wanted = bare_code(code);
  std::vector<std::string> similar;
  std::ranges::copy_if(origin.language_tokens, std::back_inserter(similar), [&](const std::string& token) {
    const std::string language = without_region(bare_code(token));
    return language.starts_with(wanted.substr(0, 2)) ||
           ascii_lowercase(language_name(language)).starts_with(without_region(wanted));
  });
  return similar.empty() ? origin.language_tokens : similar;
}

std::string task_for(const Origin& origin, const Languages& languages) {
  const std::string source = canonical_language(languages.source);
  const std::string target = canonical_language(languages.target);
  const auto task = origin.tasks.find(source + " " + target);
  if (task != origin.tasks.end()) return task->second;
  return fmt::format("translate {} to {}:", language_name(source), language_name(target));
}

}  // namespace

bool names_source_language(const Origin& origin) {
  return !origin.language_tokens.empty() && !origin.language_tokens.front().starts_with(">>") &&
         !origin.language_tokens.front().starts_with("<2");
}

std::vector<std::string> tokens_for_language(const Origin& origin, const std::string& code) {
  const std::vector<std::string> tokens = tokens_spelt(origin, code);
  // A token of the model's own form is meant literally.
  const bool is_literal = !origin.language_tokens.empty() && is_language_tag(code) &&
                          brackets_of(code) == brackets_of(origin.language_tokens.front()) &&
                          (!brackets_of(code).first.empty() || code.size() == origin.language_tokens.front().size());
  return !tokens.empty() || is_literal ? tokens : nearest_tokens(origin, code);
}

std::string new_language_token(const Origin& origin, const std::string& code) {
  if (origin.language_tokens.empty()) {
    throw UserError(
        "this model has no language tokens, so it needs none for '{}'. To mark a corpus, set "
        "data.train_features_prefix.",
        code);
  }
  const auto [start, end] = brackets_of(origin.language_tokens.front());
  const std::string token =
      is_language_tag(code) && brackets_of(code).first == start ? code
      : start.empty() ? code_with_script(code)
                      : fmt::format("{}{}{}", start, start == "__" ? without_region(code) : code_in(code), end);
  if (!is_language_tag(token))
    throw UserError("'{}' can't name a language of this model. Write it like {}.", code,
                    origin.language_tokens.front());
  return token;
}

std::string language_token(const Origin& origin, const std::string& code, std::string_view key, bool is_token) {
  if (origin.language_tokens.empty())
    throw UserError("{} is '{}', but this model has no language tokens. Remove it.", key, code);
  const std::vector<std::string> tokens = is_token ? tokens_spelt(origin, code) : tokens_for_language(origin, code);
  if (tokens.size() == 1 &&
      LanguageCode(code_in(code)).needs_other_script_than(LanguageCode(code_in(tokens.front())))) {
    log::warning_once(fmt::format(
        "this model has only {} for {}, and that is usually written in another script. Train it on text in yours.",
        tokens.front(), code));
  }
  if (tokens.size() == 1) return tokens.front();
  if (tokens.size() > 1)
    throw UserError("{} is '{}', which may be {}. Give one of those.", key, code, describe_tokens(tokens));
  throw UserError(
      "{} is '{}', which this model has no token for. It has {}. Give one of those, or add the language with "
      "update_vocab --add_language CODE=LIKE.",
      key, code, describe_tokens(similar_tokens(origin, code)));
}

Prefixes with_languages(Prefixes prefixes, const Origin& origin, const Languages& languages) {
  const auto put_before = [&](std::string& prefix, const std::string& token, const std::string& code,
                              const char* side) {
    if (token.empty() && (code.empty() || origin.language_tokens.empty() || is_language_tag(first_word(prefix))))
      return;
    const std::string found =
        language_token(origin, token.empty() ? code : token,
                       fmt::format("data.{}_language{}", side, token.empty() ? "" : "_token"), !token.empty());
    if (!is_language_tag(first_word(prefix))) prefix = prefix.empty() ? found : found + " " + prefix;
  };
  const bool names_both = names_source_language(origin);
  if (!languages.source_token.empty() && !names_both)
    throw UserError(
        "data.source_language_token is set, but this model is never told the source's language. Remove it.");
  if (names_both) put_before(prefixes.source, languages.source_token, languages.source, "source");
  put_before(names_both ? prefixes.target : prefixes.source, languages.target_token, languages.target, "target");
  if (!origin.tasks.empty() && prefixes.source.empty() && !languages.source.empty() && !languages.target.empty())
    prefixes.source = task_for(origin, languages);
  return prefixes;
}

}  // namespace nmt
