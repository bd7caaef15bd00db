#pragma once

#include <set>
#include <string_view>

#include "spec/model_spec.h"
#include "text/masker.h"
#include "text/options.h"
#include "text/subword_trainer.h"
#include "text/tokenizer.h"

namespace nmt {

// Everything between text and a model's token ids, for both languages.
struct TextPipeline {
  // Attention costs the square of a line's length, and no model translates a line this long.
  static constexpr int64_t kMostInputTokens = 4096;
  static constexpr size_t kMostInputBytes = 64 * kMostInputTokens;  // Bounds the memory of tokenizing.

  Tokenizer source;
  Tokenizer target;
  SequenceControls source_controls;
  SubwordOptions source_options;  // What the user asked for, where the subwords were learnt here.
  SubwordOptions target_options;
  std::vector<std::string> protected_tokens;  // In the order in which they were added.

  // Whether a tag at the start of a line, or a prefix that the vocabulary has, is that one token. A checkpoint without
  // this was trained to see it split like any other word, with a space mark before it. In a tokenizer from
  // Hugging Face, the tags are its added tokens.
  bool whole_tags = false;
  std::set<std::string> prefix_tokens;  // Those trained on. They count as tags whatever their shape.

  TextRules rules = TextRules::kNewest;

  // What follows takes text that this has masked.
  Masker masker;
  bool has_subwords() const { return !source.subword_model().empty() && !target.subword_model().empty(); }
  VocabularySizes vocabulary() const { return {source.vocabulary().size(), target.vocabulary().size()}; }
  bool has_numbered_tokens() const;
  void set_placeholders(const std::vector<std::string>& kinds) { masker = Masker(kinds, protected_tokens, rules); }
  void take_newest_rules();  // For a new run from a stored model.

  // `side` is `source` or `target`.
  bool is_tag(const Tokenizer& side, const std::string& word) const;
  TokenIds encode(const Tokenizer& side, std::string_view line) const;
  // With the plain form of each mark that the side lacks.
  TokenIds encode_plainly(const Tokenizer& side, std::string_view line) const;
  TokenIds encode_prefix(const Tokenizer& side, const std::string& prefix) const;
  // A blank line gets no prefix.
  TokenIds with_prefix(const Tokenizer& side, const std::string& prefix, TokenIds ids) const;
  // Tokenizer::resample() for all but the tags at the start.
  TokenIds resample(const Tokenizer& side, std::span<const TokenId> ids, const SubwordSampling& sampling) const;

  // Adds BOS and EOS, except to a blank line.
  TokenIds add_bos_and_eos(TokenIds ids) const;

  // A line to translate or to score, with its prefix, BOS and EOS. One past the limits is cut, and counted in `cuts`.
  // A source that starts with a tag in the prefix's place goes without the prefix.
  TokenIds encode_source(std::string_view line, const std::string& prefix = "", int64_t* cuts = nullptr) const;
  TokenIds encode_target(std::string_view line, const std::string& prefix, int64_t* cuts) const;

  // A raw pair to score, which this masks. The source is never empty, since attention needs something to look at.
  struct EncodedPair {
    TokenIds source;
    TokenIds target;
    int64_t cuts = 0;
  };
  EncodedPair encode_pair(const TextPair& pair, const Prefixes& prefixes) const;

  // Notes the words of the training text's prefixes that the vocabularies have.
  void add_prefix_tokens(const TextConfig& data);
  // The protected tokens of the configuration and of the training text that this pipeline lacks. Reads all of that
  // text.
  std::vector<std::string> missing_tokens(const TextConfig& data) const;
  // Those that are tags only as a prefix are left out.
  std::vector<std::string> inline_tokens() const;
};

// Reads the vocabularies or subword models that `data` names, or learns subwords into `model_dir`.
TextPipeline prepare_pipeline(const TextConfig& data, const Path& model_dir);

void require_subwords_to_mask(const TextPipeline& pipeline);

// Refuses settings that contradict the pipeline which `checkpoint` was trained with. Leaving them out is fine.
void require_same_pipeline(const TextConfig& data, const TextPipeline& trained, const Path& checkpoint);

}  // namespace nmt
