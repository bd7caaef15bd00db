#pragma once

#include "base/json.h"
#include "text/options.h"
#include "text/published_splitter.h"

namespace nmt::hf {

// A tokenizer.json of the library `tokenizers`, as SentencePiece and the rules around it.
struct LibraryTokenizer {
  explicit LibraryTokenizer(const Json& file);

  std::string subword_model;
  PublishedRules rules;
  std::vector<std::pair<std::string, int64_t>> listed_ids;
  std::vector<std::pair<std::string, int64_t>> added_ids;
  SequenceControls controls;  // Whether it puts <s> before a text, and </s> after it.
};

}  // namespace nmt::hf
