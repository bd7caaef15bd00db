#pragma once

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
  bool validation_pairs = false;
  std::optional<double> max_length_ratio;
};

struct DataConfig : TextConfig {
  std::vector<double> train_files_weights;  // Empty: every pair counts alike.
  std::vector<ValidationFiles> eval_sets;   // The first decides on stopping and export.
  FilterConfig filters;
  std::optional<int64_t> maximum_features_length;
  std::optional<int64_t> maximum_labels_length;
  TmxOptions tmx;  // Its languages also name an Argos package, and choose a published model's tokens.
  std::string source_language_token;
  std::string target_language_token;

  ValidationFiles validation_files(const std::string& name, const Path& source,
                                   const std::vector<Path>& references) const;
};

}  // namespace nmt
