#pragma once

#include <set>

#include "io/parallel_files.h"
#include "io/tmx_parser.h"

namespace nmt {

// The pairs of two languages in a translation memory. A unit that lacks one of them has an empty side.
class TmxReader {
 public:
  TmxReader(const Path& path, const ReadOptions& options);

  // At the end, refuses a file that had no pair.
  bool next(std::string& source, std::string& target);

  // As given or guessed. Known once a pair has been read.
  const std::string& source_language() const { return source_; }
  const std::string& target_language() const { return target_; }

 private:
  bool next_unit(TmxUnit& unit);
  void guess_languages(const TmxUnit& unit);
  const TmxSegment* segment_in(const std::string& language, const TmxUnit& unit, const TmxSegment* taken = nullptr);
  void require_one_script(const TmxSegment* segment, std::set<std::string>& earlier);
  [[noreturn]] void refuse_languages(const std::string& reason);

  TmxParser parser_;
  ReadOptions options_;
  std::string source_;
  std::string target_;
  std::set<std::string> found_;          // The languages so far.
  std::set<std::string> sources_taken_;  // Those of them that have stood for each side.
  std::set<std::string> targets_taken_;
  bool had_pair_ = false;
};

}  // namespace nmt
