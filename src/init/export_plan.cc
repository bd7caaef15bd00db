#include "init/export_plan.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/log.h"
#include "convert/exports.h"
#include "convert/huggingface/export.h"

namespace nmt {
namespace {

constexpr const char* kOnePairInAPackage = "an Argos package holds one pair of languages.";

std::string obstacle_to(ExportFormat format, const Project& project, const ModelSpec& model,
                        const TextPipeline& pipeline, const ModelUsage& usage, const Checkpoint* start) {
  if (format == ExportFormat::kArgos && project.parts.size() > 1) return kOnePairInAPackage;
  DataConfig data;  // Languages that are unknown now can be named for the export.
  data.reading.source_language = data.reading.target_language = "und";
  try {
    const log::Silence silence;
    check_export(format, data, model, pipeline, usage);
    if (start != nullptr && is_for_transformers(format)) hf::check_weights(*start, pipeline, usage);
    return "";
  } catch (const UserError& error) {
    return error.what();
  }
}

}  // namespace

void check_wanted_format(const Project& project, bool is_fine_tuning) {
  if (project.export_format == ExportFormat::kPeft && !is_fine_tuning)
    throw UserError("--export_format peft is for an adapter to a trained model. Name that with --checkpoint_path.");
  if (project.export_format != ExportFormat::kArgos) return;
  if (project.parts.size() > 1)
    throw UserError("--export_format is argos, but {} Run init once for each pair.", kOnePairInAPackage);
  if (project.parts.front().source_language.empty())
    throw UserError("an Argos package names its languages. Give --source_language and --target_language.");
}

ExportPlan::ExportPlan(const Project& project, const Recipe& recipe, const ModelSpec& model, TextPipeline pipeline,
                       ModelUsage usage, const Checkpoint* start)
    : is_new_model_(recipe.model.has_value()),
      has_placeholders_(!recipe.placeholders.empty() || pipeline.masker.is_on()),
      lacks_languages_(project.parts.front().source_language.empty() && usage.options.languages.source.empty()) {
  const Prefixes& prefixes = project.parts.front().prefixes;  // As training will record them.
  usage.source_prefixes.insert(usage.options.prefixes.source = prefixes.source);
  usage.target_prefixes.insert(usage.options.prefixes.target = prefixes.target);
  if (is_new_model_) pipeline.source_controls = {.end = true};
  for (size_t number = 0; number < kExportFormatNames.size(); ++number) {
    const auto format = static_cast<ExportFormat>(number);
    obstacles_[format] = obstacle_to(format, project, model, pipeline, usage, start);
  }
  if (const auto wanted = project.export_format; wanted && !obstacles_[*wanted].empty())
    throw UserError("this model can't suit --export_format {}: {}", name_of_format(*wanted), obstacles_[*wanted]);
}

void ExportPlan::explain() const {
  std::vector<std::string> suited;
  for (const auto& [format, obstacle] : obstacles_) {
    if (obstacle.empty()) suited.push_back(name_of_format(format));
  }
  log::info("Exports:     {}", fmt::join(suited, ", "));
  for (const auto& [format, program] :
       {std::pair{ExportFormat::kArgos, "Argos Translate"}, {ExportFormat::kHuggingFace, "Hugging Face"}}) {
    const std::string& obstacle = obstacles_.at(format);
    if (!obstacle.empty() && is_new_model_ && format == ExportFormat::kHuggingFace) {
      log::info("Note: this model won't suit Hugging Face. For one that does, give init --export_format huggingface.");
    } else if (!obstacle.empty()) {
      log::info("Note: this model won't suit {}: {}", program, obstacle);
    } else if (has_placeholders_) {
      log::info("Note: it can be exported to {}, but that won't keep its placeholders.", program);
    }
  }
  if (lacks_languages_ && obstacles_.at(ExportFormat::kArgos).empty())
    log::info("Note: an export to Argos Translate will need data.source_language and data.target_language.");
}

}  // namespace nmt
