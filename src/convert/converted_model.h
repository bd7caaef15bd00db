#pragma once

#include "checkpoint/model_usage.h"
#include "convert/ctranslate2_file.h"
#include "convert/huggingface/library_tokenizer.h"
#include "convert/import_files.h"
#include "spec/model_spec.h"

namespace nmt {

// A model that CTranslate2's converter made from one of transformers. That leaves the end token and the languages to
// the original's tokenizer, and says nothing of them in config.json.
class ConvertedModel {
 public:
  // Nothing for any other model. `tokens` are the source's.
  static std::optional<ConvertedModel> recognize(const ImportFiles& files, const ModelSpec& model,
                                                 const std::vector<std::string>& tokens);

  SequenceControls source_controls() const { return library_ ? library_->controls : SequenceControls{.end = true}; }

  // The source's and the target's.
  std::pair<Tokenizer, Tokenizer> tokenizers(const ImportFiles& files, const Vocabulary& source,
                                             const Vocabulary& target) const;

  // The converter counts M2M100's positions from 2, even where the original's <pad> has them start at 1, as ours do.
  static void restore_positions(ct2::Reader& file, const std::vector<std::string>& tokens, ModelSpec& model);

  void describe(ModelUsage& usage) const;

 private:
  std::optional<PublishedRules> rules_for(const Tokenizer& tokenizer) const;

  Origin origin_;
  ModelLanguages languages_;
  std::optional<hf::LibraryTokenizer> library_;  // If a tokenizer.json was copied along.
};

}  // namespace nmt
