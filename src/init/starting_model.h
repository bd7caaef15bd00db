#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "io/text_pair.h"
#include "run/vocabulary_update.h"

namespace nmt {

// The model that `init` fine-tunes, and what must change in it for a corpus.
class StartingModel {
 public:
  // A Hugging Face folder is imported into `scratch`.
  StartingModel(const Path& path, const Path& scratch);

  const ModelUsage& usage() const { return usage_; }
  const Path& folder() const { return checkpoint_.folder; }

  // Refuses languages that the model can't be told. One that it lacks will be added.
  Prefixes choose_prefixes(const Languages& languages);

  bool has_its_languages() const { return update_.languages.empty(); }
  bool has_one_vocabulary() const;

  // Measures how the tokenizer suits the corpus, and says so. Returns whether the corpus has a script that is new to
  // it.
  bool survey(std::span<const TextPair> corpus, int64_t pairs);

  // The kinds that it keeps already, and those of the corpus. A model without subwords has none.
  std::vector<std::string> placeholders_with(const std::vector<std::string>& of_corpus) const;

  // Writes the model with those changes, and with the corpus's characters and protected tokens, into `output_dir`.
  // False if the original serves as it is.
  bool adapt(const DataConfig& data, const Path& output_dir) const;
  void copy_to(const Path& output_dir) const;  // Without its optimizer.

 private:
  Checkpoint checkpoint_;
  ModelUsage usage_;
  bool is_imported_ = false;
  VocabularyUpdate update_;
};

}  // namespace nmt
