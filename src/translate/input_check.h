#pragma once

#include "checkpoint/model_usage.h"
#include "text/pipeline.h"

namespace nmt {

// Warns, once each, of what a model is given but wasn't trained on: a missing or unknown prefix, and such placeholders.
class InputCheck {
 public:
  // `keys` starts the keys that set the prefixes, such as "infer.". `file` holds the sources.
  InputCheck(const TextPipeline& pipeline, const ModelUsage& usage, const Prefixes& prefixes, std::string keys,
             const Path& file);

  void check_source(std::string_view line, int64_t number);

 private:
  void check_prefix(const Tokenizer& side, const std::string& prefix, const std::set<std::string>& trained,
                    const char* key) const;
  bool is_new(std::string_view token);

  const TextPipeline& pipeline_;
  const ModelUsage& usage_;
  std::string keys_;
  std::string file_;
  bool lacks_prefix_;
  std::set<std::string, std::less<>> reported_;
  std::vector<std::string> untrained_;  // Of the tokens that are no placeholders.
};

}  // namespace nmt
