#pragma once

#include "base/json.h"
#include "convert/import.h"
#include "convert/imported_vocabulary.h"
#include "text/tokenizer.h"

namespace nmt {

// The files of a model to import. An archive's are unpacked into `scratch`, under names of our choosing.
class ImportFiles {
 public:
  ImportFiles(const ImportRequest& request, Path scratch);

  Path find(const std::vector<std::string>& names) const;  // The first that exists, or an empty path.
  Path model() const { return find({"model.bin"}); }
  Json json(const std::string& name) const;  // Of config.json or metadata.json; an empty object without it.

  // `side` is "source" or "target". A missing unknown token is the last.
  std::vector<std::string> tokens(const std::string& side, int64_t rows, const std::string& unknown) const;
  bool names_tokenizer() const { return !request_.source_tokenizer.empty() || !request_.target_tokenizer.empty(); }
  // The source's and the target's.
  std::pair<Tokenizer, Tokenizer> tokenizers(const Vocabulary& source, const Vocabulary& target) const;

  // The checkpoint in an export of ours, or an empty path.
  Path own_checkpoint() const;

  std::string sentence_splitter() const;

 private:
  const ImportRequest& request_;
  ScratchFolder scratch_;
  Path package_;  // The input's folder or archive.
  Path folder_;
};

// One without subwords stays as it is.
Tokenizer with_rules(const Tokenizer& tokenizer, std::optional<PublishedRules> rules);

}  // namespace nmt
