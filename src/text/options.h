#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/parallel_files.h"
#include "spec/special_tokens.h"

namespace nmt {

// Splitting a training sentence differently each time that it is used. These are SentencePiece's parameters.
struct SubwordSampling {
  double alpha = 0.1;
  int64_t nbest_size = -1;
};

struct SubwordSide {
  Path model;                                          // An existing one. If empty: learnt, or with vocabularies, none.
  std::map<std::string, std::string> trainer_options;  // In SentencePiece's own names.
  std::optional<SubwordSampling> sampling;
};

struct SubwordConfig {
  bool shared = true;  // Then the two sides below are equal.
  SubwordSide source;
  SubwordSide target;
};

// How text becomes tokens, and the text to learn that from.
struct TextConfig {
  std::vector<ParallelFiles> train_files;
  Path source_vocabulary;
  Path target_vocabulary;
  std::optional<SubwordConfig> subwords;
  std::optional<SequenceControls> source_sequence_controls;
  bool controls_name_no_side = false;         // They are from data.sequence_controls.
  std::vector<std::string> protected_tokens;  // Without those of the prefixes.
  std::vector<std::string> marks;             // More of those, for hints and matches. No corpus has them.
  std::vector<std::string> placeholders;      // Kinds or patterns; see Masker.
};

}  // namespace nmt
