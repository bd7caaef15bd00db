#pragma once

#include "checkpoint/store.h"
#include "init/config_text.h"
#include "text/pipeline.h"

namespace nmt {

// Refuses an --export_format that no model of these languages could have.
void check_wanted_format(const Project& project, bool is_fine_tuning);

// The formats that a model will suit once it is trained. `export`'s own checks decide.
class ExportPlan {
 public:
  // Refuses a model that the project's own format can't hold. `start` is null for a new model.
  ExportPlan(const Project& project, const Recipe& recipe, const ModelSpec& model, TextPipeline pipeline,
             ModelUsage usage, const Checkpoint* start = nullptr);

  void explain() const;

 private:
  std::map<ExportFormat, std::string> obstacles_;  // Empty for a format that it suits.
  bool is_new_model_;
  bool has_placeholders_;
  bool lacks_languages_;
};

}  // namespace nmt
