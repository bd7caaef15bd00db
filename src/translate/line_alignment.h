#pragma once

#include "model/top_tokens.h"
#include "spec/translate_options.h"
#include "text/pipeline.h"

// Alignments as users see them: between the tokens of their own two lines.
namespace nmt {

// Without the rows and columns of prefixes, BOS and EOS.
Alignment between_texts(const Alignment& whole, const EncodedLine& source, size_t target_prefix);

// For a line of several sentences: adds rows and columns.
void append_alignment(Alignment& line, size_t earlier_columns, const Alignment& sentence);

// Each <unk> becomes the source token that it attends to most.
std::string with_unknowns_replaced(TokenSpan tokens, const Alignment& alignment, const TextPipeline& pipeline,
                                   std::string_view source);

// What follows a line: nothing, " ||| 0-0 2-1" or " ||| 0.9 0.1 ; 0.2 0.8".
std::string alignment_field(const Alignment& alignment, AlignmentFormat format);

}  // namespace nmt
