#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "spec/families.h"

namespace nmt {

constexpr const char* kUsageFile = "usage.json";
constexpr const char* kSentenceSplitterFile = "sentence_splitter.zip";
constexpr int64_t kMostSplitterBytes = int64_t{256} << 20U;

// What a model keeps of the one on Hugging Face that it came from.
struct Origin {
  std::string model_type;  // As in config.json. Empty for any other model.
  std::string tokenizer_class;
  std::string name;  // On the hub, if it came from there.
  std::string license;

  // Its ids for kSpecialTokens: -1 for one that it lacks, and kLastId for the last of the vocabulary.
  static constexpr int64_t kLastId = INT32_MAX;
  std::array<int64_t, 4> special_ids = {0, 1, 2, 3};

  std::vector<std::string> language_tokens;
  std::map<std::string, std::string> tasks;  // T5's prefixes, by the two languages with a space between them.

  bool is_unchanged = false;  // Its tokens and weights are the published ones, apart from LoRA and rounding.

  bool is_told_languages() const { return !language_tokens.empty() || !tasks.empty(); }
  bool is_published() const { return !model_type.empty(); }
  const FamilyTraits* traits() const { return traits_of(model_type); }  // Null unless it is.
  bool overflows_float16() const { return traits() != nullptr && traits()->overflows_float16; }
};

// What a checkpoint says of how to use it, so that it needs no configuration.
struct ModelUsage {
  bool is_stored = false;  // Older checkpoints lack all of this.

  // As its run was scored. A beam of 0 says that there was no run.
  int64_t beam_width = 0;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 0;
  std::string bleu_tokenizer;
  bool is_tokenizer_automatic = false;  // Then that is the main set's, and other text gets its own.
  bool lowercase = false;
  std::string source_prefix;
  std::string target_prefix;
  bool split_sentences = false;
  bool match_capitals = false;

  // What it was trained on. "" among the prefixes stands for text without one.
  std::string source_language;
  std::string target_language;
  std::set<std::string> source_prefixes;
  std::set<std::string> target_prefixes;
  std::set<std::string> untrained_tokens;  // Protected ones that no training pair had.
  int64_t longest_source = 0;              // In tokens; 0 if that is unknown.
  std::array<int64_t, 2> new_tokens{};  // By side: how many before <unk> update_vocab has added since it last trained.

  Origin origin;
  std::string sentence_splitter;  // An Argos package's folders for one, zipped.

  // The settings above as a configuration, to lie under the user's.
  std::string default_config() const;

  // Whether `source` and `target` are its languages the other way round.
  bool is_reversed(const std::string& source, const std::string& target) const;
};

// Given the prefixes that one side was trained with.
inline bool needs_prefix(const std::set<std::string>& trained) { return !trained.empty() && !trained.contains(""); }

ModelUsage read_usage(const Path& checkpoint);
void write_usage(const ModelUsage& usage, const Path& checkpoint);

}  // namespace nmt
