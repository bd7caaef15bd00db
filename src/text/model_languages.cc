#include "text/model_languages.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "text/language_codes.h"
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
std::vector<std::string> tokens_spelt(const std::vector<std::string>& offered, const std::string& code) {
  std::vector<std::string> tokens;
  for (const auto spelling : {code_in, bare_code}) {
    std::ranges::copy_if(offered, std::back_inserter(tokens),
                         [&](const std::string& token) { return spelling(token) == spelling(code); });
    if (!tokens.empty()) break;
  }
  return tokens;
}

std::vector<std::string> nearest_tokens(const std::vector<std::string>& offered, const std::string& code) {
  const LanguageCode wanted(code_in(code));
  std::map<LanguageCode::Distance, std::vector<std::string>> by_distance;
  for (const std::string& token : offered) {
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
std::vector<std::string> similar_tokens(const std::vector<std::string>& offered, const std::string& code) {
  const std::string wanted = bare_code(code);
  std::vector<std::string> similar;
  std::ranges::copy_if(offered, std::back_inserter(similar), [&](const std::string& token) {
    const std::string language = without_region(bare_code(token));
    return language.starts_with(wanted.substr(0, 2)) ||
           ascii_lowercase(language_name(language)).starts_with(without_region(wanted));
  });
  return similar.empty() ? offered : similar;
}

std::string request_for(const std::vector<LanguagePair>& pairs, const Languages& languages) {
  const std::string source = canonical_language(languages.source);
  const std::string target = canonical_language(languages.target);
  for (const LanguagePair& pair : pairs) {
    if (pair.is_published && pair.source == source && pair.target == target) return pair.prefixes.source;
  }
  return fmt::format("translate {} to {}:", language_name(source), language_name(target));
}

bool names_target(const std::string& tag) { return tag.starts_with(">>") || tag.starts_with("<2"); }

// 0 for the same code, or if one is unknown, and 1 for a region more or less. Nothing for another language.
std::optional<int> distance_between(const std::string& wanted, const std::string& listed) {
  if (wanted.empty() || listed.empty() || normal_language(wanted) == normal_language(listed)) return 0;
  return may_be_same_language(normal_language(wanted), normal_language(listed)) ? std::optional(1) : std::nullopt;
}

[[noreturn]] void refuse_pair(const Languages& wanted, const std::vector<LanguagePair>& pairs) {
  std::set<std::string> names;
  for (const LanguagePair& pair : pairs)
    names.insert(pair.source + (pair.source.empty() ? "to " : " to ") + pair.target);
  throw UserError(
      "this model wasn't trained to translate{}{}. It has these pairs: {}. Set data.source_language and "
      "data.target_language to one of them.",
      wanted.source.empty() ? "" : " from " + wanted.source, wanted.target.empty() ? "" : " to " + wanted.target,
      fmt::join(names, ", "));
}

}  // namespace

ModelLanguages ModelLanguages::with_tags(std::vector<std::string> tags) {
  if (tags.empty()) return {};
  const auto signal = names_target(tags.front()) ? LanguageSignal::kTargetTag : LanguageSignal::kTagOnEachSide;
  return {{}, signal, std::move(tags)};
}

void ModelLanguages::add_trained(LanguagePair pair) {
  if (const std::string tag = first_word(pair.prefixes.source); is_language_tag(tag) && names_target(tag))
    pair.target = code_in(tag);
  if (const std::string tag = first_word(pair.prefixes.target); is_language_tag(tag)) pair.target = code_in(tag);
  const auto is_same = [&](const LanguagePair& each) {
    return each.source == pair.source && each.target == pair.target && each.prefixes == pair.prefixes;
  };
  if (!pair.target.empty() && std::ranges::none_of(pairs, is_same)) pairs.push_back(std::move(pair));
}

void ModelLanguages::add_request(const std::string& source, const std::string& target, const std::string& request) {
  pairs.push_back({source, target, {request}, /*is_published=*/true});
  if (tags.empty()) signal = LanguageSignal::kRequest;
}

std::vector<std::string> ModelLanguages::tags_for(const std::string& code) const {
  const std::vector<std::string> tokens = tokens_spelt(tags, code);
  // A token of the model's own form is meant literally.
  const bool is_literal = !tags.empty() && is_language_tag(code) && brackets_of(code) == brackets_of(tags.front()) &&
                          (!brackets_of(code).first.empty() || code.size() == tags.front().size());
  return !tokens.empty() || is_literal ? tokens : nearest_tokens(tags, code);
}

std::string ModelLanguages::new_tag(const std::string& code) const {
  if (tags.empty()) {
    throw UserError(
        "this model has no language tokens, so it needs none for '{}'. To mark a corpus, set "
        "data.train_features_prefix.",
        code);
  }
  const auto [start, end] = brackets_of(tags.front());
  const std::string token =
      is_language_tag(code) && brackets_of(code).first == start ? code
      : start.empty() ? code_with_script(code)
                      : fmt::format("{}{}{}", start, start == "__" ? without_region(code) : code_in(code), end);
  if (!is_language_tag(token))
    throw UserError("'{}' can't name a language of this model. Write it like {}.", code, tags.front());
  return token;
}

std::string ModelLanguages::tag_for(const std::string& code, std::string_view key, bool is_tag) const {
  if (tags.empty()) throw UserError("{} is '{}', but this model has no language tokens. Remove it.", key, code);
  const std::vector<std::string> tokens = is_tag ? tokens_spelt(tags, code) : tags_for(code);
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
      key, code, describe_tokens(similar_tokens(tags, code)));
}

Prefixes ModelLanguages::signalled(Prefixes prefixes, const Languages& languages) const {
  const auto put_before = [&](std::string& prefix, const std::string& token, const std::string& code,
                              const char* side) {
    if (token.empty() && (code.empty() || tags.empty() || is_language_tag(first_word(prefix)))) return;
    const std::string found =
        tag_for(token.empty() ? code : token, fmt::format("data.{}_language{}", side, token.empty() ? "" : "_token"),
                !token.empty());
    if (!is_language_tag(first_word(prefix))) prefix = prefix.empty() ? found : found + " " + prefix;
  };
  const bool names_both = tags_both_sides();
  if (!languages.source_token.empty() && !names_both)
    throw UserError(
        "data.source_language_token is set, but this model is never told the source's language. Remove it.");
  if (names_both) put_before(prefixes.source, languages.source_token, languages.source, "source");
  put_before(names_both ? prefixes.target : prefixes.source, languages.target_token, languages.target, "target");
  if (signal == LanguageSignal::kRequest && prefixes.source.empty() && !languages.source.empty() &&
      !languages.target.empty())
    prefixes.source = request_for(pairs, languages);
  return prefixes;
}

// Of the nearest pairs: the usual one, or else the one with the plainest prefixes, and so not that of
// back-translations.
std::optional<Prefixes> ModelLanguages::listed_prefixes(const TranslateOptions& usual, const Languages& wanted) const {
  std::vector<LanguagePair> all = pairs;
  if (std::ranges::count(all, usual.prefixes, &LanguagePair::prefixes) == 0 && !usual.languages.target.empty())
    all.push_back({usual.languages.source, usual.languages.target, usual.prefixes});
  std::map<std::tuple<int, bool, size_t>, Prefixes> ranked;
  for (const auto& [source, target, prefixes, is_published] : all) {
    const auto to_source = distance_between(wanted.source, source);
    const auto to_target = distance_between(wanted.target, target);
    if (!to_source || !to_target) continue;
    ranked.emplace(std::tuple{*to_source + *to_target, prefixes != usual.prefixes,
                              prefixes.source.size() + prefixes.target.size()},
                   prefixes);
  }
  return ranked.empty() ? std::nullopt : std::optional(ranked.begin()->second);
}

Prefixes ModelLanguages::prefixes_to_translate(const TranslateOptions& usual, const OptionValues& given) const {
  const TranslateOptions asked = usual.with(given);
  const Languages wanted = languages_in(given);
  Prefixes prefixes = asked.prefixes;
  if (!is_told()) {
    if (given.contains("features_prefix") || given.contains("labels_prefix")) return signalled(prefixes, wanted);
    const auto is_another_choice = [&](const LanguagePair& pair) {
      return pair.target != pairs.front().target && pair.prefixes != pairs.front().prefixes;
    };
    const bool has_usual_target = std::ranges::count(pairs, usual.prefixes, &LanguagePair::prefixes) > 0;
    if (std::ranges::none_of(pairs, is_another_choice) || (wanted.target.empty() && !has_usual_target))
      return signalled(prefixes, wanted);
    const std::optional<Prefixes> listed = listed_prefixes(usual, wanted);
    if (!listed) refuse_pair(wanted, pairs);
    return signalled(*listed, wanted);
  }
  const bool has_new_source = asked.languages.source != usual.languages.source || !wanted.source_token.empty();
  const bool has_new_target = asked.languages.target != usual.languages.target || !wanted.target_token.empty();
  const bool renews_source =
      tags_both_sides() ? has_new_source : has_new_target || (has_new_source && signal == LanguageSignal::kRequest);
  if (renews_source && prefixes.source == usual.prefixes.source) prefixes.source.clear();
  if (tags_both_sides() && has_new_target && prefixes.target == usual.prefixes.target) prefixes.target.clear();
  return signalled(prefixes, asked.languages);
}

}  // namespace nmt
