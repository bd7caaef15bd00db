#pragma once

#include <map>

#include "base/line_numbers.h"
#include "checkpoint/model_usage.h"
#include "translate/notice.h"

namespace nmt {

// Turns a model's notices about the lines of one file into a few warnings.
class NoticeLog {
 public:
  // `keys` starts the keys that set the prefixes, such as "infer.". `file` holds the sources.
  NoticeLog(const ModelUsage& usage, std::string keys, const Path& file);

  // At once, and once each, of what the model wasn't trained on. Those of the prefixes have no line.
  void warn_of_input(const Notices& notices, int64_t line = 0);

  // The other notices are collected, for warn_of_results().
  void collect(const Notices& notices, int64_t line);
  void warn_of_results(const TranslateOptions& options, int64_t lines);

 private:
  std::string describe_prefix(const Notice& notice, int64_t line) const;
  static std::string describe_token(const Notice& notice);

  const ModelUsage& usage_;
  std::string keys_;
  std::string file_;
  bool has_missed_prefix_ = false;
  std::set<std::pair<Notice::Kind, std::string>> reported_;
  std::map<Notice::Kind, LineNumbers> lines_;
  std::set<std::string> missed_terms_;
  int64_t cut_sides_ = 0;
};

}  // namespace nmt
