#pragma once

#include "base/files.h"

namespace nmt {

struct ImportRequest {
  Path input;  // A Hugging Face or CTranslate2 model's folder, or an Argos package, packed or not.
  Path output_dir;
  Path source_tokenizer;  // SentencePiece models, where the input has none.
  Path target_tokenizer;
  std::string hub_name;  // In place of `input`.
  Path adapter;          // PEFT's, for a Hugging Face model. `input` may be one too, if its model can be found.
  std::string revision;  // Of `hub_name`; empty for its main branch.
};

// Writes output_dir/ckpt-0.
void import_model(const ImportRequest& request);

}  // namespace nmt
