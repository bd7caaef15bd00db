#pragma once

#include <set>
#include <string>

#include "base/files.h"

namespace nmt {

constexpr const char* kUsageFile = "usage.json";
constexpr const char* kSentenceSplitterFile = "sentence_splitter.zip";
constexpr int64_t kMostSplitterBytes = int64_t{256} << 20U;

// What a checkpoint says of how to use it, so that it needs no configuration.
struct ModelUsage {
  bool is_stored = false;  // Older checkpoints lack all of this.

  // As its run was scored. A beam of 0 says that there was no run.
  int64_t beam_width = 0;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 0;
  std::string bleu_tokenizer;
  bool lowercase = false;
  std::string source_prefix;
  std::string target_prefix;

  // What it was trained on. "" among the prefixes stands for text without one.
  std::string source_language;
  std::string target_language;
  std::set<std::string> source_prefixes;
  std::set<std::string> target_prefixes;
  std::set<std::string> untrained_tokens;  // Protected ones that no training pair had.
  bool writes_unknown = true;

  std::string sentence_splitter;  // An Argos package's folders for one, zipped.

  // The settings above as a configuration, to lie under the user's.
  std::string default_config() const;

  // Whether `source` and `target` are its languages the other way round.
  bool is_reversed(const std::string& source, const std::string& target) const;
};

ModelUsage read_usage(const Path& checkpoint);
void write_usage(const ModelUsage& usage, const Path& checkpoint);

}  // namespace nmt
