#pragma once

#include <string>
#include <vector>

#include "base/line_numbers.h"
#include "decode/beam_search.h"
#include "decode/oom_retry.h"
#include "model/ensemble.h"
#include "text/pipeline.h"
#include "text/sentences.h"
#include "text/unknown_characters.h"

namespace nmt {

struct Translation {
  std::string text;
  double log_probability = 0;
  Alignment alignment;  // If it is wanted.
};

// Lines of text in, lines of text out. Evaluation and `infer` share it, so that they agree.
class Translator {
 public:
  Translator(Ensemble models, const TextPipeline& pipeline, TranslateOptions decoding, BatchLimit batch,
             int64_t longest_trained);

  // `n_best` translations for each line, in order; a blank line's are blank.
  std::vector<std::vector<Translation>> translate(std::span<const std::string> lines, const SplitListener& on_split);

  // Warns of the lines so far that met a length limit, or have characters that the model lacks.
  void report_troubles() const;

 private:
  // A line, or one sentence of it.
  struct Sentence {
    int64_t line = 0;  // From 1.
    uint64_t sampling_key = 0;
    MaskedLine masked;
    bool is_in_capitals = false;
    UnknownCharacters characters;
    std::string text;  // As the model gets it, without the configured prefix.
    EncodedLine encoded;
    std::vector<Translation> translations;
  };

  SplitLine divide(std::string_view line, int64_t number);
  Sentence prepare(const std::string& tag, std::string_view text, bool is_part_of_message, int64_t line,
                   uint64_t sampling_key);
  Translation finish(const Sentence& sentence, const Hypothesis& hypothesis, size_t target_prefix, bool is_best);
  void decode(std::vector<Sentence>& sentences, const SplitListener& on_split);

  Ensemble models_;
  const TextPipeline& pipeline_;
  TranslateOptions decoding_;
  BatchLimit batch_;
  int64_t n_best_;
  int64_t longest_trained_;
  Prefixes prefixes_;
  LineSplitter splitter_;
  int64_t lines_done_ = 0;
  LineNumbers halved_sources_;
  LineNumbers long_sources_;
  LineNumbers cut_translations_;
  LineNumbers lost_characters_;
};

// The source tokens that a GPU should translate at once, by an estimate that leaves half of its memory spare.
int64_t decoding_batch_tokens(const Transformer& model, const TranslateOptions& decoding, int64_t free_bytes);

// `sampling_keys` has one for each sentence. Every translation goes on from `prefix`, which it leaves out. With a
// pipeline, it keeps its source's placeholders, and has no unknown subword.
std::vector<std::vector<Hypothesis>> decode_batch(const Ensemble& models, const PackedSentences& source,
                                                  const TranslateOptions& decoding, int64_t n_best,
                                                  std::vector<uint64_t> sampling_keys, const TokenIds& prefix = {},
                                                  const TextPipeline* pipeline = nullptr);

}  // namespace nmt
