#pragma once

#include <span>

#include "run/model_directions.h"
#include "segments/segment.h"

namespace nmt {

// A model as the server sees it.
class ServedModel {
 public:
  struct Line {
    int64_t number = 0;  // In its request, from 1. It keys the random draws.
    std::string_view text;
  };

  virtual ~ServedModel() = default;

  virtual const std::string& name() const = 0;
  virtual const ModelDirections& directions() const = 0;
  virtual const Masker& masker() const = 0;
  virtual bool has_exact_match(const std::string& line) const = 0;
  // Its glossary and its memory, for the page.
  virtual Json describe_files() const = 0;

  // Only this one is called on the scheduler's thread. It throws a Refusal if these lines can't be translated, and
  // anything else if the server can't go on.
  virtual std::vector<LineAnswer> translate(std::span<const Line> lines, const TranslateOptions& options,
                                            bool with_client_words) const = 0;
};

// What a request asks of a model. Requests with equal keys can be translated together.
struct Order {
  const ServedModel* model = nullptr;
  TranslateOptions options;
  bool with_client_words = false;

  SegmentRules segment_rules(Masker variables = {}) const;
  auto key() const {
    return std::tie(model, with_client_words, options.prefixes.source, options.prefixes.target,
                    options.languages.source, options.languages.target, options.n_best, options.wants_alignments);
  }
};

// The first of the models that has that pair, and that `name` unless it is empty. An empty `source` is whichever
// goes with the target, if there is only one. Throws a Refusal.
Order find_model(std::span<const ServedModel* const> models, const std::string& name, const std::string& source,
                 const std::string& target);

// Of them all, once each.
std::vector<ModelDirections::Pair> all_pairs(std::span<const ServedModel* const> models);

}  // namespace nmt
