#pragma once

#include <array>

#include "text/options.h"

namespace nmt {

constexpr const char* kDefaultSetName = "validation";

struct ValidationFiles {
  ParallelFiles files;
  std::vector<Path> more_references;
  std::string name = kDefaultSetName;
  bool is_configured = true;  // Otherwise it is from the command line.
};

// Which training pairs are dropped, besides the unusable ones.
struct FilterConfig {
  bool duplicates = false;
  bool copies = false;
  std::optional<bool> validation_pairs;  // By default they are, unless they are most of the corpus.
  std::optional<double> max_length_ratio;
};

// The share of pairs that get each change, whenever they are used.
struct AugmentationConfig {
  double uppercase = 0;
  double titlecase = 0;
  double lowercase = 0;
  double typos = 0;
  double join = 0;
  double punctuation = 0;
  double numbers = 0;
  double copy = 0;
  double terms = 0;
  double matches = 0;

  std::vector<std::string> marks() const;  // The protected tokens that hints and matches need.

  bool operator==(const AugmentationConfig&) const = default;
};

// The names of those keys.
constexpr std::array<std::pair<const char*, double AugmentationConfig::*>, 10> kAugmentations = {
    {{"uppercase", &AugmentationConfig::uppercase},
     {"titlecase", &AugmentationConfig::titlecase},
     {"lowercase", &AugmentationConfig::lowercase},
     {"typos", &AugmentationConfig::typos},
     {"join", &AugmentationConfig::join},
     {"punctuation", &AugmentationConfig::punctuation},
     {"numbers", &AugmentationConfig::numbers},
     {"copy", &AugmentationConfig::copy},
     {"terms", &AugmentationConfig::terms},
     {"matches", &AugmentationConfig::matches}}};

struct DataConfig : TextConfig {
  std::vector<double> train_files_weights;        // Empty: every pair counts alike.
  std::vector<ValidationFiles> eval_sets;         // The first decides on stopping and export.
  bool judges_by_mean = false;                    // Over those sets, instead.
  std::optional<double> train_files_temperature;  // In place of the weights.
  AugmentationConfig augmentation;
  FilterConfig filters;
  std::optional<int64_t> maximum_features_length;
  std::optional<int64_t> maximum_labels_length;
  ReadOptions reading;  // Its languages also name an Argos package, and choose a published model's tokens.

  // For corpora of these sizes. Empty: every pair counts alike.
  std::vector<double> weights_for(const std::vector<int64_t>& sizes) const;

  ValidationFiles validation_files(const std::string& name, const Path& source,
                                   const std::vector<Path>& references) const;
};

}  // namespace nmt
