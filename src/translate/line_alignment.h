#pragma once

#include "model/top_tokens.h"
#include "segments/assessment.h"
#include "spec/translate_options.h"
#include "text/pipeline.h"

namespace nmt {

// An alignment as users see it: between the tokens of their own two lines, without prefixes, BOS and EOS.
// A row holds only its own sentence's columns, so a paragraph takes memory in proportion to its length.
class LineAlignment {
 public:
  // The next sentence's. `whole` is the model's, and may be empty.
  void add(const Alignment& whole, const EncodedLine& source, size_t target_prefix);

  // For each target token, the source token that it attends to most.
  std::vector<size_t> strongest() const;

  // Counts the letters in each token of the sentence that was added last. links() needs them.
  void measure(const TextPipeline& pipeline, TokenSpan source, TokenSpan target);
  std::vector<Link> links() const;

  // What follows a line: nothing, " ||| 0-0 2-1" or " ||| 0.9 0.1 ; 0.2 0.8".
  std::string field(AlignmentFormat format) const;
  std::string text(AlignmentFormat format) const;  // Without the separator.

 private:
  struct Row {
    size_t first_column = 0;
    std::vector<float> weights;
  };

  std::vector<Row> rows_;
  size_t columns_ = 0;
  std::vector<size_t> source_ends_{0};  // These two count letters, up to each token's end.
  std::vector<size_t> target_ends_{0};
};

}  // namespace nmt
