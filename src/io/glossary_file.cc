#include "io/glossary_file.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/line_numbers.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/pair_reader.h"
#include "io/tbx_terms.h"
#include "io/term_table.h"

namespace nmt {
namespace {

// Collects the entries, and says what it leaves out.
class GlossaryEntries {
 public:
  explicit GlossaryEntries(const Path& file) : file_(file) {}

  void add(std::string_view source, std::string_view target, int64_t line) {
    if (!utf8::is_valid(source) || !utf8::is_valid(target)) refuse_encoding(file_, line, 1);
    const TextPair pair{with_plain_spaces(source), with_plain_spaces(target)};
    if (pair.source.empty() || pair.target.empty()) {
      if (pair.source != pair.target) half_empty_.add(line);
    } else if (std::max(utf8::decode(pair.source).size(), utf8::decode(pair.target).size()) > kLongestTerm) {
      too_long_.add(line);
    } else if (entries_.size() < kMostGlossaryEntries) {
      entries_.push_back(pair);
    } else {
      throw UserError("'{}' has over {} entries, which is too many for a glossary. Is it a translation memory?",
                      file_.string(), format_count(kMostGlossaryEntries));
    }
  }

  std::vector<TextPair> finish() {
    if (entries_.empty()) {
      throw UserError(
          "'{}' has no term with a translation. Save the two side by side: as .csv from a spreadsheet, with a tab "
          "between them, or as .tbx.",
          file_.string());
    }
    if (half_empty_.count() > 0) {
      log::warning_once(
          fmt::format("'{}' lacks a term or its translation in {}. Such a row is left out. For a name that stays as it "
                      "is, write it on both sides.",
                      file_.string(), half_empty_.list()));
    }
    if (too_long_.count() > 0) {
      log::warning_once(fmt::format(
          "'{}' has entries of over {} characters, which are left out: {}. Put sentences into a translation memory.",
          file_.string(), kLongestTerm, too_long_.list()));
    }
    return std::move(entries_);
  }

 private:
  static std::string with_plain_spaces(std::string_view cell) {
    std::vector<std::string> words;
    const std::u32string letters = utf8::decode(cell);
    for (const std::u32string_view word : utf8::split_on_space(letters)) words.push_back(utf8::encode(word));
    return fmt::format("{}", fmt::join(words, " "));
  }

  Path file_;
  std::vector<TextPair> entries_;
  LineNumbers half_empty_;
  LineNumbers too_long_;
};

}  // namespace

std::vector<TextPair> read_glossary(const Path& file, const ReadOptions& options) {
  const ReadOptions languages{options.source_language, options.target_language};
  const ParallelFiles files{.source = file, .reading = languages};
  GlossaryEntries entries(file);
  if (const std::string ending = file_ending(file); ending == ".tbx" || ending == ".xml") {
    for (const auto& [pair, line] : read_tbx_terms(file, languages)) entries.add(pair.source, pair.target, line);
  } else if (files.is_memory() || format_of(file) == PairFormat::kJsonl) {
    PairReader reader(files);
    for (TextPair pair; reader.next(pair);) entries.add(pair.source, pair.target, reader.line());
  } else {
    read_term_table(file, languages, std::bind_front(&GlossaryEntries::add, &entries));
  }
  return entries.finish();
}

}  // namespace nmt
