#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/parallel_files.h"
#include "spec/special_tokens.h"
#include "text/opennmt/settings.h"

namespace nmt {

// Splitting a training sentence differently each time that it is used. The first two are SentencePiece's parameters.
struct SubwordSampling {
  double alpha = 0.1;
  int64_t nbest_size = -1;
  double bpe_dropout = 0;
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

// The OpenNMT Tokenizer or the CharacterTokenizer, as a configuration names it.
struct OpenNmtConfig {
  Json options = Json::object();      // Without those that name files, and those of sampling.
  std::map<std::string, Path> files;  // By the option.
  std::optional<SubwordSampling> sampling;

  // It only splits by spaces or runs SentencePiece. A new model then takes ours, with which it can do more.
  bool is_plain = false;
  std::string name;  // Its key, for errors.

  opennmt::Description read() const;
};

// OpenNMT-tf's way of splitting one side. With neither a model nor `opennmt`, that is by spaces.
struct Tokenization {
  SubwordSide subwords;
  std::optional<OpenNmtConfig> opennmt;

  bool needs_opennmt() const { return opennmt && !opennmt->is_plain; }
};

// How text becomes tokens, and the text to learn that from.
struct TextConfig {
  std::vector<ParallelFiles> train_files;
  Path source_vocabulary;
  Path target_vocabulary;
  std::optional<SubwordConfig> subwords;
  Tokenization source_tokenization;  // The SentencePiece models of these two are in `subwords` too.
  Tokenization target_tokenization;
  std::optional<SequenceControls> source_sequence_controls;
  bool controls_name_no_side = false;         // They are from data.sequence_controls.
  std::vector<std::string> protected_tokens;  // Without those of the prefixes.
  std::vector<std::string> marks;             // More of those, for hints and matches. No corpus has them.
  std::vector<std::string> placeholders;      // Kinds or patterns; see Masker.

  bool needs_opennmt() const { return source_tokenization.needs_opennmt() || target_tokenization.needs_opennmt(); }
};

}  // namespace nmt
