#pragma once

#include <set>
#include <string_view>

#include "spec/model_spec.h"
#include "text/masker.h"
#include "text/options.h"
#include "text/subword_trainer.h"
#include "text/tokenizer.h"

namespace nmt {

// One side of an example, as a model gets it. A blank line has no tokens at all.
//
//   BOS  prefix | typed tags | text | EOS
//          line_begin   text_begin  text_end
struct EncodedLine {
  TokenIds ids;
  size_t line_begin = 0;
  size_t text_begin = 0;
  size_t text_end = 0;
  bool is_cut = false;

  TokenSpan line() const { return TokenSpan(ids).subspan(line_begin, text_end - line_begin); }  // What the user wrote.
  TokenSpan text() const { return TokenSpan(ids).subspan(text_begin, text_end - text_begin); }
  TokenSpan before_text() const { return TokenSpan(ids).first(text_begin); }
  TokenIds with_text(TokenSpan other) const;
};

struct EncodedPair {
  EncodedLine source;
  EncodedLine target;
  TextPair masked;
};

// Training drops a pair that is too long, where inference has to cut it. And a resumed run must keep its tokens, while
// an old model gains from newer rules for what it translates.
enum class Purpose : uint8_t { kTraining, kInference };

// The one way between text and a model's tokens, for training, evaluation, scoring and translation. A line loses its
// typed tags, is masked, and is split into tokens; then the tags, the prefix, BOS and EOS go around it.
// Safe to share between threads.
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
  std::set<std::string> prefix_tokens;        // Those trained on. They count as tags whatever their shape.
  TextRules rules = TextRules::kNewest;
  Masker masker;

  EncodedPair encode(const TextPair& pair, const Prefixes& prefixes, Purpose purpose) const;

  // The steps of that, for translation, which splits and recases between them.
  struct TaggedLine {
    std::string tags;  // Each with a space after it.
    std::string_view text;
  };
  TaggedLine take_tags(Side side, std::string_view line) const;
  TextPair mask(const TextPair& pair, Purpose purpose) const;
  EncodedLine encode_masked(Side side, std::string_view line, const std::string& prefix = "",
                            Purpose purpose = Purpose::kInference) const;

  TokenIds encode_prefix(Side side, const std::string& prefix) const;
  // The parts of what encode() gave, of which the corpus cache keeps only the ids.
  EncodedLine locate(Side side, TokenIds ids, TokenSpan prefix) const;
  // Another split of such ids, but for the tags at their start. See Tokenizer::resample().
  TokenIds resample(Side side, TokenSpan ids, const SubwordSampling& sampling) const;

  // In a tokenizer from Hugging Face, the tags are its added tokens.
  bool is_tag(const Tokenizer& side, const std::string& word) const;
  bool takes_place_of_prefix(const Tokenizer& side, const std::string& typed, const std::string& prefix) const;
  const Tokenizer& tokenizer(Side side) const { return side == Side::kSource ? source : target; }
  bool has_subwords() const { return !source.subword_model().empty() && !target.subword_model().empty(); }
  bool has_opennmt() const { return source.opennmt() != nullptr || target.opennmt() != nullptr; }
  bool takes_raw_text() const;  // Rather than tokens with spaces between them.
  VocabularySizes vocabulary() const { return {source.vocabulary().size(), target.vocabulary().size()}; }
  bool has_numbered_tokens() const;
  // The protected tokens that stand inside the text.
  std::vector<std::string> inline_tokens() const;
  // The protected tokens of the configuration and of the training text that this lacks. Reads all of that text.
  std::vector<std::string> missing_tokens(const TextConfig& data) const;

  void set_placeholders(const std::vector<std::string>& kinds) { masker = Masker(kinds, protected_tokens, rules); }
  void take_newest_rules();  // For a new run from a stored model.
  // Notes the words of the training text's prefixes that the vocabularies have.
  void add_prefix_tokens(const TextConfig& data);

 private:
  bool has_old_rules(Purpose purpose) const { return purpose == Purpose::kTraining && rules == TextRules::kFormat2; }
  SequenceControls controls(Side side) const { return side == Side::kSource ? source_controls : SequenceControls(); }
  TokenIds split(const Tokenizer& side, std::string_view line) const;
};

}  // namespace nmt
