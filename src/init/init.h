#pragma once

#include "config/config.h"
#include "init/general_set.h"
#include "init/recipe.h"
#include "io/parallel_files.h"

namespace nmt {

// For a model, and pairs of up to `longest` tokens.
using EstimateFunction =
    std::function<std::vector<MethodFit>(const ModelSpec&, VocabularySizes, const Origin&, int64_t longest)>;

// Of that model with those settings, on pairs of that shape. Nothing if it doesn't fit.
using TimeFunction =
    std::function<std::optional<TrainingSpeed>(const Config&, const ModelSpec&, VocabularySizes, PairShape)>;

struct InitRequest {
  std::vector<Path> files;  // See corpora_of().
  ReadOptions languages;
  Path output_dir;  // By default, named for the languages.
  Path checkpoint_path;
  std::string program = "nmt-train";
  std::vector<Path> general_files;  // Text of the kind that the model to start from translates well.
  TranslateFunction translate;
  EstimateFunction estimate;
  std::vector<Path> validation_files;
  std::vector<Path> test_files;
  TimeFunction time;  // Empty if the plan is for another machine.
  std::optional<double> max_seconds;
  std::optional<ExportFormat> export_format;  // The model must suit it.
};

// Makes a new folder with the divided corpus and a configuration. Returns the commands to run next, a line each.
std::string init_project(const InitRequest& request, const Machine& machine);

}  // namespace nmt
