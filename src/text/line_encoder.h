#pragma once

#include "spec/translate_options.h"
#include "text/pipeline.h"
#include "text/sentences.h"
#include "text/unknown_characters.h"

namespace nmt {

// A line to translate, or one part of it, with all that its translation needs on the way back.
struct Sentence {
  MaskedLine masked;
  bool is_in_capitals = false;
  std::string tags;
  std::string recased;
  UnknownCharacters characters;
  std::string text;  // As it goes into the pipeline's last step, with the line's typed tags.
  EncodedLine encoded;
};

struct SourceLine {
  SplitLine split;
  std::vector<Sentence> sentences;  // One for each of the split's.
  bool is_halved = false;           // A sentence was too long to translate in one piece.
};

// The pipeline with the steps that only translation takes: a line is split, a sentence in capitals is recased, and
// characters that the model lacks are carried past it. convert/script/ does the same. Safe to share between threads.
class LineEncoder {
 public:
  // `longest_trained` is the model's longest source in tokens, or 0 if that is unknown.
  LineEncoder(const TextPipeline& pipeline, const TranslateOptions& options, int64_t longest_trained);

  SourceLine encode(std::string_view line) const;
  SourceLine encode_in_one_piece(std::string_view line) const;
  bool is_too_long(std::string_view text) const;

  // With other masked text in place of `recased`. What `follows` that is only for the model to read.
  Sentence with_text(Sentence sentence, std::string_view text, std::string_view follows = "") const;

  // With `attended`, each unknown token becomes the source's token at that place of EncodedLine::line().
  UnknownCharacters::Restored restore(const Sentence& sentence, TokenSpan translation,
                                      std::span<const size_t> attended = {}) const;

 private:
  Sentence encode_sentence(const std::string& tags, std::string_view text, bool is_part_of_message) const;
  std::string with_unknowns_replaced(const Sentence& sentence, TokenSpan translation,
                                     std::span<const size_t> attended) const;

  const TextPipeline& pipeline_;
  const TranslateOptions& options_;
  int64_t longest_sentence_;
  LineSplitter splitter_;
};

}  // namespace nmt
