#pragma once

#include <memory>
#include <set>

#include "io/format_reader.h"
#include "io/omission_counts.h"
#include "io/parallel_files.h"

namespace nmt {

// The finished translations between two languages in a TMX, XLIFF or PO file.
class MemoryReader : public FormatReader {
 public:
  MemoryReader(const Path& path, const ReadOptions& options);

  // At the end, says what was left out, and refuses a file that had no pair.
  bool next(TextPair& pair) override;
  int64_t line() const override { return line_; }
  std::string context() const override { return context_; }
  std::pair<std::string, std::string> languages() const override;

 private:
  bool next_unit(TranslationUnit& unit);
  void name_unnamed_languages(MarkedText& source, MarkedText& target) const;
  void guess_languages(const TranslationUnit& unit);
  void guess_other_language(const TranslationUnit& unit, const std::string& known, std::string& other);
  const MarkedText* text_in(const std::string& language, const TranslationUnit& unit, const MarkedText* taken);
  bool is_other_name(const std::string& code, const std::string& language);
  std::pair<const MarkedText*, const MarkedText*> sides_of(const TranslationUnit& unit);
  void require_one_script(const MarkedText& text, std::set<std::string>& earlier);
  Omission take_pair(const TranslationUnit& unit, TextPair& pair);
  [[noreturn]] void refuse_languages(const std::string& reason);

  Path path_;
  std::unique_ptr<UnitSource> units_;
  OmissionCounts counts_;
  bool placeholders_;
  bool keeps_breaks_;
  std::string given_source_;
  std::string given_target_;
  std::map<std::pair<std::string, std::string>, bool> other_names_;
  std::string source_;  // These two are as given or guessed.
  std::string target_;
  bool guesses_source_ = false;          // The given target is the file's own source.
  std::set<std::string> found_;          // The languages so far.
  std::set<std::string> sources_taken_;  // Those of them that have stood for each side.
  std::set<std::string> targets_taken_;
  int64_t line_ = 0;
  std::string context_;
};

}  // namespace nmt
