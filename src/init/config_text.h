#pragma once

#include "init/recipe.h"

namespace nmt {

constexpr const char* kGeneralSources = "general.source";
constexpr const char* kGeneralTargets = "general.target";

// Where `init` puts things. The endings are the languages' codes, if those are known.
struct Project {
  Path folder;
  std::string source_ending = "src";
  std::string target_ending = "tgt";
  Prefixes prefixes;                // Those that the model to start from uses.
  std::optional<Prefixes> general;  // Those of a second validation set, which shows forgetting.

  bool starts_with_adapters = false;

  bool names_languages() const { return source_ending != "src"; }
  Path source_file(const std::string& set) const { return folder / (set + "." + source_ending); }
  Path target_file(const std::string& set) const { return folder / (set + "." + target_ending); }
};

// Commented YAML. Its paths are whole, so that it runs from any folder.
std::string config_text(const Project& project, const Recipe& recipe);

}  // namespace nmt
