#pragma once

#include "checkpoint/model_usage.h"
#include "text/pipeline.h"
#include "translate/notice.h"

namespace nmt {

// Finds what a model is given but wasn't trained on: a missing or unknown prefix, and such placeholders.
class InputCheck {
 public:
  InputCheck(const TextPipeline& pipeline, const ModelUsage& usage);

  Notices check_prefixes(const Prefixes& prefixes) const;
  Notices check_source(std::string_view line, const std::string& prefix) const;

 private:
  std::optional<Notice::Kind> fault_of_prefix(Side side, const std::string& prefix) const;
  void check_start(std::string_view line, const std::string& prefix, Notices& notices) const;
  void check_tokens(std::string_view line, Notices& notices) const;

  const TextPipeline& pipeline_;
  const ModelUsage& usage_;
  std::vector<std::string> untrained_;  // Of the tokens that have no brackets to find them by.
};

}  // namespace nmt
