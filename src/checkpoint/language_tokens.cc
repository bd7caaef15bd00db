#include "checkpoint/language_tokens.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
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

// zh_hant for <2zh_Hant> and for zh-Hant.
std::string bare_code(std::string_view token) {
  const auto [start, end] = brackets_of(token);
  return ascii_lowercase(
      utf8::replace_all(token.substr(start.size(), token.size() - start.size() - end.size()), "-", "_"));
}

std::string describe_tokens(const std::vector<std::string>& tokens) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> described;
  for (const std::string& token : std::span(tokens).first(std::min(tokens.size(), kMostListed))) {
    const std::string name = language_name(without_region(bare_code(token)));
    described.push_back(name == without_region(bare_code(token)) ? token : fmt::format("{} ({})", token, name));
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
  const auto keep = [](std::vector<std::string> tokens, const auto& fits) {
    std::erase_if(tokens, [&](const std::string& token) { return !fits(bare_code(token)); });
    return tokens;
  };
  const std::string wanted = bare_code(code);
  auto tokens = keep(origin.language_tokens, [&](const std::string& each) { return each == wanted; });
  // A token of the model's own form is meant literally.
  if (!tokens.empty() || origin.language_tokens.empty() ||
      (is_language_tag(code) && brackets_of(code) == brackets_of(origin.language_tokens.front())))
    return tokens;
  const std::string script = script_of(wanted);
  tokens = keep(origin.language_tokens, [&](const std::string& each) {
    return canonical_language(each) == canonical_language(wanted) &&
           (script.empty() || script_of(each).empty() || script_of(each) == script);
  });
  // The same three letters, or a token without a region, is the nearer one.
  const auto nearer = keep(tokens, [&](const std::string& each) {
    return without_region(wanted).size() == 3 ? without_region(each) == without_region(wanted)
                                              : each == without_region(each);
  });
  return nearer.empty() ? tokens : nearer;
}

std::string new_language_token(const Origin& origin, const std::string& code) {
  if (origin.language_tokens.empty()) {
    throw UserError(
        "this model has no language tokens, so it needs none for '{}'. To mark a corpus, set "
        "data.train_features_prefix.",
        code);
  }
  const auto [start, end] = brackets_of(origin.language_tokens.front());
  const std::string token = is_language_tag(code) && brackets_of(code).first == start ? code
                            : start.empty() ? code_with_script(code)
                                            : fmt::format("{}{}{}", start, code, end);
  if (!is_language_tag(token))
    throw UserError("'{}' can't name a language of this model. Write it like {}.", code,
                    origin.language_tokens.front());
  return token;
}

std::string language_token(const Origin& origin, const std::string& code, std::string_view key, bool is_token) {
  if (origin.language_tokens.empty())
    throw UserError("{} is '{}', but this model has no language tokens. Remove it.", key, code);
  std::vector<std::string> tokens = tokens_for_language(origin, code);
  if (is_token) std::erase_if(tokens, [&](const std::string& token) { return bare_code(token) != bare_code(code); });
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
