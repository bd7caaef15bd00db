#include "init/general_set.h"

#include <algorithm>

#include "base/utf8.h"
#include "io/languages.h"
#include "io/pair_reader.h"
#include "text/model_languages.h"

namespace nmt {
namespace {

const std::vector<std::string> kEverydaySentences = {
    "The train to the coast leaves at half past seven.",
    "My sister has lived in this town for twelve years.",
    "Could you tell me where the nearest pharmacy is?",
    "It rained all night, and the river rose by two metres.",
    "The government plans to build more homes next year.",
    "He forgot his keys and had to wait outside.",
    "Prices have risen faster than wages since the spring.",
    "The children planted apple trees behind the school.",
    "She was elected mayor by a narrow majority.",
    "We would like a table for four near the window.",
    "Doctors recommend at least seven hours of sleep.",
    "The museum is closed on Mondays and public holidays.",
    "Nobody was hurt when the old bridge collapsed.",
    "I have never seen such a beautiful garden.",
    "The company lost many customers after the strike.",
    "Please switch off the lights before you leave.",
    "Our team scored twice in the last ten minutes.",
    "The police are looking for a man in a grey coat.",
    "Why didn't you call me when you arrived?",
    "Farmers fear that the drought will ruin the harvest.",
    "Her first novel was translated into twenty languages.",
    "The flight was cancelled because of thick fog.",
    "You can pay in cash or by card.",
    "Scientists have found a new kind of frog in the forest.",
    "My grandfather used to repair clocks and watches.",
    "The court will announce its decision on Friday.",
    "If the weather is good, we will walk to the lake.",
    "Many young people are moving to the big cities.",
    "The soup needs a little more salt.",
    "Both countries agreed to reopen the border.",
    "I am sorry, but this seat is already taken.",
    "The concert lasted almost three hours.",
    "Electric cars are becoming cheaper every year.",
    "They got married in a small village in the mountains.",
    "The teacher asked the class to read the story aloud.",
    "A fire destroyed part of the factory on Sunday morning.",
    "How much does a ticket to the airport cost?",
    "The minister refused to answer any questions.",
    "Our neighbours have two dogs and a black cat.",
    "Without your help, we would not have finished in time.",
    "The island can be reached only by boat.",
    "He has been unemployed since the mine closed.",
    "Take one tablet twice a day after meals.",
    "The old castle attracts thousands of visitors in summer.",
    "She smiled, although she was very tired.",
    "The bank has lowered its interest rates again.",
    "Bees are important for fruit and vegetables.",
    "I would rather stay at home this evening.",
};

}  // namespace

void copy_general_set(const ParallelFiles& files, const Path& source, const Path& target) {
  std::string sources;
  std::string targets;
  PairReader reader(files);
  for (TextPair pair; reader.next(pair);) {
    if (!pair.has_two_columns)
      refuse_columns(files.source, reader.line(), pair.source, "a second file after --general");
    sources += pair.source + "\n";
    targets += pair.target + "\n";
  }
  write_file(source, sources);
  write_file(target, targets);
}

std::optional<Prefixes> prefixes_from_english(const ModelUsage& usage, const std::string& source_language,
                                              const Prefixes& own) {
  const Origin& origin = usage.origin;
  const auto is_known = [](const std::string& prefix, const std::set<std::string>& trained) {
    return prefix.empty() || trained.contains(prefix);
  };
  const std::string& model_source =
      usage.options.languages.source.empty() ? source_language : usage.options.languages.source;
  if (canonical_language(model_source) == "en" && is_known(own.source, usage.source_prefixes) &&
      is_known(own.target, usage.target_prefixes))
    return own;
  for (const LanguagePair& pair : usage.languages.pairs) {
    if (pair.is_published && pair.source == "en") return pair.prefixes;
  }
  const auto has = [&](const char* code) { return usage.languages.tags_for(code).size() == 1; };
  if (has("en") && has("de") && origin.traits() != nullptr && origin.traits()->reads_any_language)
    return usage.languages.signalled({}, {"en", "de"});
  return std::nullopt;
}

void write_general_set(const Path& model, const Prefixes& prefixes, const TranslateFunction& translate,
                       const Path& source, const Path& target) {
  std::string sources;
  std::string targets;
  const std::vector<std::string> translations = translate(model, prefixes, kEverydaySentences);
  for (size_t i = 0; i < translations.size(); ++i) {
    if (utf8::is_blank(translations[i])) continue;
    sources += kEverydaySentences[i] + "\n";
    targets += translations[i] + "\n";
  }
  write_file(source, sources);
  write_file(target, targets);
}

}  // namespace nmt
