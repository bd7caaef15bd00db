#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "formats/import.h"
#include "formats/vocabulary_update.h"
#include "init/init.h"
#include "text/vocabulary_builder.h"

namespace nmt {

struct CommandLine {
  std::string run_type;
  std::string help;  // With this or the next, nothing is run.
  bool asks_for_version = false;
  std::vector<std::string> notes;  // On options that have no effect.
  ConfigSources sources;
  RunOptions run;

  // The run types' own options.
  bool with_eval = false;
  int gpus = 1;
  int cpu_workers = 1;
  bool horovod = false;
  bool predict = false;
  std::optional<int64_t> memory;
  Path features_file;
  std::vector<Path> labels_files;
  std::vector<Path> predictions_files;
  Path output;  // A file or a folder.
  bool all_checkpoints = false;
  bool log_prediction_time = false;
  std::optional<ExportFormat> format;
  Path sentence_splitter;
  int64_t max_count = 8;
  VocabularyRequest vocabulary;
  std::string tokenizer_config;
  ImportRequest import;
  InitRequest init;
  VocabularyUpdate vocabulary_update;
  std::string metric = "bleu";
  ScoringConfig scoring;
};

// `arguments` leaves out the program's name.
CommandLine parse_command_line(const std::vector<std::string>& arguments);

}  // namespace nmt
