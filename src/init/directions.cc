#include "init/directions.h"

#include <algorithm>

#include "base/error.h"
#include "base/nearest_name.h"
#include "io/languages.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

std::pair<std::string, std::string> known_languages(const ParallelFiles& files) {
  auto [source, target] = languages_of(files);
  for (std::string* code : {&source, &target}) {  // Tags and file names take DE-at only as de-at.
    const std::string language = without_region(*code);
    code->replace(0, language.size(), ascii_lowercase(code->substr(0, language.size())));
  }
  if (source == target || !is_language_code(source) || !is_language_code(target)) return {};
  return {source, target};
}

}  // namespace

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
