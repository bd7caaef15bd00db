#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "config/config.h"

// What a run type is made of: its options, and the function that turns their values into work.
namespace nmt {

struct Option {
  enum class Takes : uint8_t { kNothing, kText, kNumber, kList, kListOrNothing };

  const char* name;
  Takes takes;
  const char* placeholder;
  const char* help;
};

namespace option {
constexpr Option flag(const char* name, const char* help) { return {name, Option::Takes::kNothing, "", help}; }
constexpr Option text(const char* name, const char* placeholder, const char* help) {
  return {name, Option::Takes::kText, placeholder, help};
}
constexpr Option number(const char* name, const char* help) { return {name, Option::Takes::kNumber, "N", help}; }
constexpr Option list(const char* name, const char* placeholder, const char* help) {
  return {name, Option::Takes::kList, placeholder, help};
}
constexpr Option glossary() {
  return text("glossary", "FILE", "Terms and their translations: a .csv, .tsv, .txt or .tbx file");
}
constexpr Option translation_memory() {
  return list("translation_memory", "FILE...", "Earlier translations to take matches from, such as a .tmx file");
}
constexpr Option ensemble() {
  return list("ensemble", "FOLDER...",
              "More models, whose probabilities are averaged; or list them after --checkpoint_path");
}
}  // namespace option

// The options that were given. A wrong value is a UserError that names its option.
struct Arguments {
  std::string run_type;
  std::map<std::string, std::vector<std::string>> words;  // By option; a flag has none.
  ConfigSources sources;
  RunOptions run;
  std::vector<std::string> notes;  // On options that have no effect.

  bool has(const std::string& name) const { return words.contains(name); }
  void require(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  Path path(const std::string& name, const Path& fallback = {}) const { return text(name).value_or(fallback); }
  Path required_path(const std::string& name) const;
  std::vector<Path> paths(const std::string& name) const;
  int64_t count(const std::string& name, int64_t fallback, int64_t lowest, int64_t highest = INT32_MAX) const;
  size_t choice(const std::string& name, const std::vector<std::string>& choices) const;  // The first is the default.
};

// Returns the exit status.
using Action = std::function<int()>;

struct Command {
  std::string_view name;
  std::string_view purpose;
  std::string_view example;
  std::vector<Option> options;

  // Checks the options, and touches no file.
  Action (*prepare)(Arguments& arguments);
};

}  // namespace nmt
