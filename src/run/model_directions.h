#pragma once

#include "checkpoint/model_usage.h"

namespace nmt {

// The pairs of languages in which a file or a request may ask a model to translate.
class ModelDirections {
 public:
  using Pair = std::pair<std::string, std::string>;

  // `usual` is what the configuration's `given` options make of the model's.
  ModelDirections(const ModelUsage& usage, OptionValues given, TranslateOptions usual);

  const TranslateOptions& usual() const { return usual_; }

  // The usual pair first. Empty if the model's languages are unknown.
  const std::vector<Pair>& pairs() const { return pairs_; }

  // A model of several pairs has none, unless the configuration chooses.
  bool has_usual_pair() const { return !usual_.languages.target.empty() || pairs_.empty(); }
  // An empty code suits any, and so does a region.
  bool is_usual(const std::string& source, const std::string& target) const;

  // Nothing if the model has no such pair.
  std::optional<TranslateOptions> options_for(const std::string& source, const std::string& target) const;

  // Such as "en to de, en to fr".
  std::string describe() const;

 private:
  const ModelUsage& usage_;
  OptionValues given_;
  TranslateOptions usual_;
  std::vector<Pair> pairs_;
};

}  // namespace nmt
