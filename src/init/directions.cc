#include "init/directions.h"

#include <boost/algorithm/string/split.hpp>

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

bool is_language_code(const std::string& text) {
  static const std::regex kCode("[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}");
  return std::regex_match(text.substr(0, 40), kCode);
}

std::pair<std::string, std::string> known_languages(const ParallelFiles& files) {
  auto [source, target] = languages_of(files);
  if (source == target || !is_language_code(source) || !is_language_code(target)) return {};
  return {source, target};
}

}  // namespace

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
    files.reading.placeholders = true;
    for (const std::string& target :
         targets.size() > 1 && !files.is_one_file() ? std::vector<std::string>{""} : targets) {
      files.reading.target_language = target;
      corpora.push_back(files);
    }
  }
  return corpora;
}

std::vector<TranslationDirection> directions_of(const std::vector<ParallelFiles>& training,
                                                const std::vector<ParallelFiles>& validation,
                                                const std::vector<ParallelFiles>& test) {
  std::vector<TranslationDirection> directions;
  const auto find = [&](const std::pair<std::string, std::string>& languages) {
    return std::ranges::find(directions, languages, [](const TranslationDirection& each) {
      return std::pair{each.source_language, each.target_language};
    });
  };
  for (const ParallelFiles& files : training) {
    const auto languages = known_languages(files);
    if (!languages.first.empty() && find(languages) == directions.end())
      directions.push_back({languages.first, languages.second});
  }
  if (directions.empty()) directions.emplace_back();
  for (const auto& [corpora, use] : {std::pair{&training, &TranslationDirection::training},
                                     {&validation, &TranslationDirection::validation},
                                     {&test, &TranslationDirection::test}}) {
    for (const ParallelFiles& files : *corpora) {
      const auto languages = known_languages(files);
      const bool is_unclear = languages.first.empty() || directions.front().source_language.empty();
      const auto found = directions.size() == 1 && is_unclear ? directions.begin() : find(languages);
      if (found == directions.end()) {
        throw UserError(
            "'{}' {}. Let the files' names end in their languages, as in corpus.en and corpus.de, with the source "
            "first.",
            files.source.string(),
            is_unclear
                ? "doesn't say which of the language pairs it has"
                : fmt::format("goes from {} to {}, but no training text does", languages.first, languages.second));
      }
      ((*found).*use).push_back(files);
    }
  }
  return directions;
}

}  // namespace nmt
