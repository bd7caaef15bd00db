#include "run/model_directions.h"

#include <fmt/ranges.h>

#include <ranges>

#include "base/units.h"
#include "io/languages.h"
#include "io/translation_unit.h"

namespace nmt {
namespace {

// A region may differ, but not a script.
bool serves_for(const std::string& own, const std::string& asked) {
  if (own.empty() || asked.empty() || asked == kUnnamedLanguage) return true;
  const auto script = [](const std::string& code) { return script_of(normal_language(code)); };
  return may_be_same_language(canonical_language(own), canonical_language(asked)) &&
         (script(own).empty() || script(asked).empty() || script(own) == script(asked));
}

// Such as deu_Latn in NLLB, >>deu<< in OPUS-MT, <2de> in MADLAD and __de__ in M2M100.
std::string code_in_tag(std::string tag) {
  tag.erase(0, tag.find_first_not_of("<>_2"));
  return canonical_language(tag.substr(0, tag.find_first_of("<>_")));
}

}  // namespace

ModelDirections::ModelDirections(const ModelUsage& usage, OptionValues given, TranslateOptions usual)
    : usage_(usage), given_(std::move(given)), usual_(std::move(usual)) {
  std::set<Pair> known;
  const auto add = [&](const std::string& source, const std::string& target) {
    if (!source.empty() && !target.empty() && source != target && known.emplace(source, target).second)
      pairs_.emplace_back(source, target);
  };
  const ModelLanguages& languages = usage.languages;
  add(usual_.languages.source, usual_.languages.target);
  for (const LanguagePair& pair : languages.pairs) {
    if (pair.prefixes != usual_.prefixes || !is_usual(pair.source, pair.target)) add(pair.source, pair.target);
  }
  std::set<std::string> tagged;
  for (const std::string& tag : languages.tags) tagged.insert(code_in_tag(tag));
  for (const std::string& source : languages.tags_both_sides() ? tagged : std::set{usual_.languages.source}) {
    for (const std::string& target : tagged) add(source, target);
  }
}

bool ModelDirections::is_usual(const std::string& source, const std::string& target) const {
  const Languages& own = usual_.languages;
  if (!has_usual_pair() && !target.empty()) return false;
  return serves_for(own.source, source) && serves_for(own.target, target);
}

std::optional<TranslateOptions> ModelDirections::options_for(const std::string& source,
                                                             const std::string& target) const {
  if (is_usual(source, target)) return usual_;
  const auto suits = [&](const Pair& pair) {
    return serves_for(pair.first, source) && serves_for(pair.second, target);
  };
  const auto pair = std::ranges::find_if(pairs_, suits);
  if (pair == pairs_.end()) return std::nullopt;
  OptionValues given = given_.is_object() ? given_ : Json::object();
  for (const char* name : {"features_prefix", "labels_prefix", "source_language_token", "target_language_token"})
    given.erase(name);
  // A model with tags may tell regions and scripts apart.
  const bool has_tags = !usage_.languages.tags.empty();
  given["source_language"] = has_tags && !source.empty() ? source : pair->first;
  given["target_language"] = has_tags && !target.empty() ? target : pair->second;
  TranslateOptions options = usage_.options_with(given);
  options.seed = usual_.seed;
  options.wants_assessments = usual_.wants_assessments;
  return options;
}

std::string ModelDirections::describe() const {
  constexpr size_t kMostNamed = 6;
  const auto named = [](const Pair& pair) { return pair.first + " to " + pair.second; };
  return list_first(pairs_ | std::views::transform(named), kMostNamed);
}

}  // namespace nmt
