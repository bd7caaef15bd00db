#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "spec/families.h"
#include "text/model_languages.h"

namespace nmt {

constexpr const char* kUsageFile = "usage.json";
constexpr const char* kSentenceSplitterFile = "sentence_splitter.zip";
constexpr const char* kShortlistFile = "vmap.txt";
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

  bool is_unchanged = false;  // Its tokens and weights are the published ones, apart from LoRA and rounding.

  bool is_published() const { return !model_type.empty(); }
  const FamilyTraits* traits() const { return traits_of(model_type); }  // Null unless it is.
  bool overflows_float16() const { return traits() != nullptr && traits()->overflows_float16; }
};

// What a checkpoint says of how to use it, so that it needs no configuration.
struct ModelUsage {
  // As its run was scored.
  TranslateOptions options;
  std::string bleu_tokenizer;           // Empty if neither a run nor a publisher has said how to use it.
  bool is_tokenizer_automatic = false;  // Then that is the main set's, and other text gets its own.
  bool lowercase = false;
  std::vector<std::string> scored_with;  // "glossary" and "memory", if it had them.

  // What it was trained on. "" among the prefixes stands for text without one.
  ModelLanguages languages;
  std::set<std::string> source_prefixes;
  std::set<std::string> target_prefixes;
  std::set<std::string> untrained_tokens;  // Protected ones that no training pair had.
  int64_t longest_source = 0;              // In tokens; 0 if that is unknown.
  std::array<int64_t, 2> new_tokens{};  // By side: how many before <unk> update_vocab has added since it last trained.

  Origin origin;
  std::string sentence_splitter;  // An Argos package's folders for one, zipped.
  std::string shortlist;          // As Shortlist::to_text() gives it. Empty without one.

  const std::set<std::string>& prefixes_of(Side side) const {
    return side == Side::kSource ? source_prefixes : target_prefixes;
  }

  // Its options under those that are `given`, with the prefixes for their languages.
  TranslateOptions options_with(const OptionValues& given) const;

  // For a model whose training text is unknown: from the tags among its prefixes, or else from its options.
  void list_languages();

  // Whether `source` and `target` are its languages the other way round.
  bool is_reversed(const std::string& source, const std::string& target) const;
};

// Given the prefixes that one side was trained with.
inline bool needs_prefix(const std::set<std::string>& trained) { return !trained.empty() && !trained.contains(""); }

ModelUsage read_usage(const Path& checkpoint);
void write_usage(const ModelUsage& usage, const Path& checkpoint);

}  // namespace nmt
