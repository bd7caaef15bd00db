#pragma once

#include "clean/kept_pairs.h"
#include "clean/summary.h"
#include "init/config_text.h"
#include "init/directions.h"
#include "init/starting_model.h"

namespace nmt {

// That model's mean loss on the tokens of each target.
using ScoreFunction =
    std::function<std::vector<double>(const Path& model, const Prefixes&, const std::vector<TextPair>&)>;

// What `init` and `clean` both take.
struct TextRequest {
  const char* command = "init";
  std::vector<Path> files;  // See corpora_of().
  ReadOptions languages;
  Path output_dir;  // By default, named for the languages.
  Path checkpoint_path;
  ScoreFunction score;
  int threads = 1;
  std::vector<Path> validation_files;
  std::vector<Path> test_files;
};

// The user's text by its languages, any model to start from, and a new folder, which gets its name only when it is
// whole.
class NewProject {
 public:
  explicit NewProject(const TextRequest& request);

  // Checks all the files. Returns the training text of each direction, with or without its noise.
  std::vector<std::vector<KeptPairs>> read_training_text(bool cleans);

  Project written() const;  // The project under its temporary name.
  void finish();            // Once the training text is written.

  std::optional<StartingModel> model;
  std::vector<TranslationDirection> directions;
  Project project;

 private:
  const TextRequest& request_;
  ScratchFolder imported_;
  std::optional<ScratchFolder> scratch_;
  std::optional<CleaningSummary> cleaning_;
};

// For a path that goes into a configuration.
void require_nameable(const Path& path, std::string_view option);

// Writes the pairs that `init` would keep, and lists the others.
void clean_text(const TextRequest& request);

}  // namespace nmt
