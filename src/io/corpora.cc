#include "io/corpora.h"

#include <boost/algorithm/string/split.hpp>

#include <regex>

#include "base/error.h"
#include "io/languages.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

// Two files that are named for their languages may be given in either order.
void put_in_direction(ParallelFiles& files) {
  const std::string first = language_of_file(files.source);
  const std::string second = language_of_file(files.target);
  const auto goes = [&](const std::string& from, const std::string& to) {
    return may_be_same_language(first, from) && may_be_same_language(second, to);
  };
  const std::string& source = files.reading.source_language;
  const std::string& target = files.reading.target_language;
  if (first.empty() || second.empty() || source.empty() || target.empty()) return;
  if (goes(target, source) && !goes(source, target)) std::swap(files.source, files.target);
}

}  // namespace

bool is_language_code(const std::string& text) {
  static const std::regex kCode("[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}");
  return std::regex_match(text.substr(0, 40), kCode);
}

std::vector<ParallelFiles> corpora_of(const std::vector<Path>& names, const ReadOptions& reading, const char* taker) {
  std::vector<std::string> targets;
  boost::split(targets, reading.target_language, [](char letter) { return letter == ','; });
  std::vector<std::string> codes = targets;
  codes.push_back(reading.source_language);
  for (const std::string& given : codes) {
    if (!given.empty() && !is_language_code(given))
      throw UserError("'{}' is not a language's code. Give one such as en or pt-BR.", given);
  }
  for (const Path& file : names) {
    if (is_pipe(file))
      throw UserError("'{}' is a pipe, and its text is read more than once. Save it to a file.", file.string());
    if (!is_regular_file(file)) throw UserError("'{}' is not a file. Check its name.", file.string());
  }
  // Two files of a table's format may also be one column each.
  const auto has_both_sides = [&](const Path& file) {
    const PairFormat format = format_of(file);
    if (names.size() != 2 || (format != PairFormat::kTsv && format != PairFormat::kCsv))
      return names.size() == 1 || format != PairFormat::kOther;
    const auto [first, second] = languages_of({names.front(), names.back()});
    return first == second;
  };
  std::vector<ParallelFiles> corpora;
  for (size_t i = 0; i < names.size(); ++i) {
    ParallelFiles files{.source = names[i], .reading = reading};
    if (!has_both_sides(names[i])) {
      if (++i == names.size()) {
        throw UserError(
            "'{}' has no partner. {} takes a source file and a target file for each corpus, or one file that has both.",
            files.source.string(), taker);
      }
      files.target = pair_files(files.source, names[i]).target;
    }
    if (!files.is_one_file()) put_in_direction(files);
    files.reading.placeholders = true;
    for (const std::string& target :
         targets.size() > 1 && !files.is_one_file() ? std::vector<std::string>{""} : targets) {
      files.reading.target_language = target;
      corpora.push_back(files);
    }
  }
  return corpora;
}

}  // namespace nmt
