#pragma once

#include "config/config.h"
#include "init/general_set.h"
#include "init/new_project.h"
#include "init/recipe.h"
#include "init/retraining.h"

namespace nmt {

// For a model, with the recipe's longest sentences and its updates.
using EstimateFunction =
    std::function<std::vector<MethodFit>(const ModelSpec&, VocabularySizes, const Origin&, const Recipe&)>;

// Of that model with those settings, on pairs of that shape. Nothing if it doesn't fit.
using TimeFunction =
    std::function<std::optional<TrainingSpeed>(const Config&, const ModelSpec&, VocabularySizes, PairShape)>;

struct InitRequest : TextRequest {
  std::optional<Retraining> retraining;
  bool cleans = true;
  std::vector<Path> general_files;  // Text of the kind that the model to start from translates well.
  TranslateFunction translate;
  EstimateFunction estimate;
  TimeFunction time;  // Empty if the plan is for another machine.
  std::optional<double> max_seconds;
  std::optional<ExportFormat> export_format;  // The model must suit it.
  Path glossary;
};

// Makes a new folder with the divided corpus and a configuration. Returns the configuration's file.
Path init_project(const InitRequest& request, const Machine& machine);

}  // namespace nmt
