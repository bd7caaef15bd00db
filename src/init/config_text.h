#pragma once

#include "init/recipe.h"
#include "spec/export_format.h"

namespace nmt {

constexpr const char* kGeneralSources = "general.source";
constexpr const char* kGeneralTargets = "general.target";
constexpr const char* kStartFolder = "start";

// Where `init` puts things.
struct Project {
  struct Part {
    std::string source_language;  // Both are empty if they are unknown.
    std::string target_language;
    Prefixes prefixes;

    std::string name() const { return source_language + "-" + target_language; }
  };

  Path folder;
  std::vector<Part> parts;          // One for each pair of languages.
  std::optional<Prefixes> general;  // Those of a further validation set, which shows forgetting.
  bool starts_with_adapters = false;
  bool starts_without_dropout = false;
  std::optional<ExportFormat> export_format;  // If the user has named one.
  Path glossary;                              // Likewise.
  Path start_from;                            // The model to fine-tune, if any.

  bool needs_transformers() const { return export_format && is_for_transformers(*export_format); }
  bool masks_placeholders() const { return !export_format || restores_placeholders(*export_format); }

  // Empty unless all parts have the same.
  std::string common(std::string Part::* language) const;

  // Such as train.en and train.de, or train.en-de.en and train.en-de.de among several parts.
  std::pair<Path, Path> files_of(const Part& part, const std::string& set) const;
};

// Commented YAML. Its paths start from the project's folder.
std::string config_text(const Project& project, const Recipe& recipe);

}  // namespace nmt
