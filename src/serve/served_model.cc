#include "serve/served_model.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "io/corpora.h"
#include "io/languages.h"
#include "serve/http_message.h"

namespace nmt {
namespace {

// Only if a model has this target from one language alone, since no language is detected.
std::string only_source_for(std::span<const ServedModel* const> models, const std::string& target) {
  std::set<std::string> sources;
  for (const ServedModel* model : models) {
    const ModelDirections& directions = model->directions();
    if (directions.is_usual("", target) && !directions.usual().languages.source.empty()) {
      sources.insert(directions.usual().languages.source);
      continue;
    }
    for (const auto& pair : directions.pairs()) {
      if (canonical_language(pair.second) == canonical_language(target)) sources.insert(pair.first);
    }
  }
  if (sources.size() > 1) throw Refusal(400, "Name the source language. Several are served, and none is detected.");
  return sources.empty() ? "" : *sources.begin();
}

}  // namespace

SegmentRules Order::segment_rules(Masker variables) const {
  SegmentRules rules{model->masker().is_on(), std::move(variables)};
  if (with_client_words) rules.is_in_memory = std::bind_front(&ServedModel::has_exact_match, model);
  return rules;
}

Order find_model(std::span<const ServedModel* const> models, const std::string& name, const std::string& source,
                 const std::string& target) {
  for (const std::string& code : {source, target}) {
    if (!code.empty() && (code.size() > 35 || !is_language_code(code)))
      throw Refusal(400, "'{:.40}' is not a language's code. Give one such as en or pt-BR.", code);
  }
  std::vector<const ServedModel*> named;
  std::vector<std::string> offers;
  for (const ServedModel* model : models) {
    if (name.empty() || model->name() == name) named.push_back(model);
    offers.push_back(fmt::format("{} ({})", model->name(), model->directions().describe()));
  }
  const std::string from = source.empty() ? only_source_for(named, target) : source;
  // A model for that very region is better than one for its language.
  std::ranges::stable_partition(named, [&](const ServedModel* model) {
    return may_be_same_language(model->directions().usual().languages.target, target);
  });
  try {
    for (const ServedModel* model : named) {
      if (auto options = model->directions().options_for(from, target))
        return {model, std::move(*options), model->directions().is_usual(from, target)};
    }
  } catch (const UserError& error) {
    throw Refusal(400, "{}", error.what());
  }
  throw Refusal(400, "No model{} translates {} to {}. The models are: {}.",
                name.empty() ? "" : fmt::format(" named '{:.80}'", name), from.empty() ? "anything" : from, target,
                fmt::join(offers, "; "));
}

std::vector<ModelDirections::Pair> all_pairs(std::span<const ServedModel* const> models) {
  std::vector<ModelDirections::Pair> pairs;
  std::set<ModelDirections::Pair> known;
  for (const ServedModel* model : models)
    std::ranges::copy_if(model->directions().pairs(), std::back_inserter(pairs),
                         [&](const auto& pair) { return known.insert(pair).second; });
  return pairs;
}

}  // namespace nmt
