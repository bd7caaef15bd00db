#include "eval/client_files.h"

#include <ATen/Parallel.h>

#include "base/error.h"
#include "base/line_numbers.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/corpora.h"
#include "io/glossary_file.h"
#include "io/languages.h"
#include "io/pair_reader.h"
#include "text/source_marks.h"

namespace nmt {
namespace {

constexpr size_t kMostUnitsInAMemory = 20'000'000;

// Two files may be named for their languages.
void require_direction(const ParallelFiles& files, const Languages& wanted) {
  if (files.is_one_file() || wanted.source.empty() || wanted.target.empty()) return;
  const std::string first = language_of_file(files.source);
  const std::string second = language_of_file(files.target);
  if (first.empty() || second.empty() ||
      (may_be_same_language(first, wanted.source) && may_be_same_language(second, wanted.target)))
    return;
  throw UserError(
      "the memory '{}' goes from {} to {}, but this translation from {} to {}. Give another, or rename its files.",
      files.source.string(), first, second, wanted.source, wanted.target);
}

void add_units(const ParallelFiles& files, std::vector<TextPair>& units, TranslationMemory::Contexts& contexts) {
  PairReader reader(files);
  LineNumbers unreadable;
  int64_t taken = 0;
  for (TextPair pair; reader.next(pair);) {
    if (utf8::is_blank(pair.source) || (pair.has_two_columns && utf8::is_blank(pair.target))) continue;
    if (!utf8::is_valid(pair.source) || !utf8::is_valid(pair.target))
      refuse_encoding(utf8::is_valid(pair.source) ? files.file_of_targets() : files.source, reader.line(), 1);
    if (!pair.has_two_columns) {
      if (unreadable.count() > 100 && taken == 0) break;
      unreadable.add(reader.line());
      continue;
    }
    if (units.size() == kMostUnitsInAMemory)
      throw UserError("infer.translation_memory has over {} units. Give it the part that suits this text.",
                      format_count(kMostUnitsInAMemory));
    if (std::string context = reader.context(); !context.empty()) contexts[units.size()] = std::move(context);
    units.push_back(std::move(pair));
    ++taken;
  }
  if (taken == 0) {
    throw UserError(
        "the memory '{}' has no source with a translation. Give a file that has both, such as a .tmx or .csv file, or "
        "a source file and then a target file.",
        files.source.string());
  }
  if (unreadable.count() > 0)
    log::warning_once(fmt::format("the memory '{}' has rows that are not a pair, which are left out: {}.",
                                  files.source.string(), unreadable.list()));
}

TranslationMemory load_memory(const std::vector<Path>& names, const ReadOptions& reading, const ModelDescription& model,
                              const Languages& languages, std::span<const ValidationSet> held_out) {
  const Stopwatch stopwatch;
  std::vector<TextPair> units;
  TranslationMemory::Contexts contexts;
  for (const ParallelFiles& files : corpora_of(names, reading, "infer.translation_memory")) {
    require_direction(files, languages);
    add_units(files, units, contexts);
  }
  TranslationMemory::Options options{.placeholders = model.pipeline.masker.kinds(),
                                     .finds_close_matches = model.has_learnt(kMatchMark),
                                     .threads = at::get_num_threads()};
  for (const ValidationSet& set : held_out)
    options.held_out.insert(options.held_out.end(), set.sources.begin(), set.sources.end());
  TranslationMemory memory(std::move(units), options, contexts);
  log::info("Memory:      {}, read in {}{}", count_of(static_cast<int64_t>(memory.size()), "unit"),
            format_seconds(stopwatch.seconds()),
            memory.held_out_units() == 0 ? ""
                                         : fmt::format("; {} more are held-out text, and are left out",
                                                       format_count(static_cast<int64_t>(memory.held_out_units()))));
  if (!options.finds_close_matches)
    log::note_once(
        "only exact matches are used. For close ones, the model must be trained with data.augmentation.matches.");
  return memory;
}

}  // namespace

ClientWords load_client_words(const InferConfig& config, const ReadOptions& reading, const ModelDescription& model,
                              const TranslateOptions& options, std::span<const ValidationSet> held_out) {
  const Languages& languages = options.languages;
  ReadOptions in_languages = reading;
  in_languages.source_language = languages.source;
  in_languages.target_language = languages.target;
  in_languages.keeps_breaks = true;
  ClientWords client;
  if (!config.glossary.empty()) {
    if (std::error_code missing; !exists(config.glossary, missing))
      throw UserError("the glossary '{}' is not there. Correct --glossary, or infer.glossary in the configuration.",
                      config.glossary.string());
    client.glossary = std::make_shared<Glossary>(read_glossary(config.glossary, in_languages), languages.source,
                                                 languages.target, model.pipeline.masker.kinds());
    log::info("Glossary:    {}", count_of(static_cast<int64_t>(client.glossary->size()), "term"));
  }
  if (!config.translation_memory.empty())
    client.memory = std::make_shared<TranslationMemory>(
        load_memory(config.translation_memory, in_languages, model, languages, held_out));
  if (config.files_in_use().empty() && !model.usage.scored_with.empty() && held_out.empty()) {
    log::note_once(fmt::format("this model's run had a {}, which no checkpoint holds. To use that, give its --config.",
                               fmt::join(model.usage.scored_with, " and a ")));
  }
  return client;
}

}  // namespace nmt
