#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"

namespace nmt {

struct CommandLine {
  std::string run_type;
  std::string text_to_print;  // For --help and --version; then nothing is run.
  ConfigSources sources;
  RunOptions run;

  // The run types' own options.
  bool with_eval = false;
  bool predict = false;
  std::optional<int64_t> memory;
  Path features_file;
  Path labels_file;
  Path predictions_file;
  std::string metric = "bleu";
  ScoringConfig scoring;
};

// `arguments` leaves out the program's name.
CommandLine parse_command_line(const std::vector<std::string>& arguments);

}  // namespace nmt
