#include "checkpoint/model_usage.h"

#include "base/error.h"
#include "base/json.h"
#include "io/languages.h"
#include "text/vocabulary.h"

namespace nmt {

// These names are the checkpoint format. The options stand beside them.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Origin, model_type, tokenizer_class, name, license, special_ids,
                                                is_unchanged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Prefixes, source, target)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LanguagePair, source, target, prefixes, is_published)
NLOHMANN_JSON_SERIALIZE_ENUM(LanguageSignal, {{LanguageSignal::kNone, "none"},
                                              {LanguageSignal::kTargetTag, "target_tag"},
                                              {LanguageSignal::kTagOnEachSide, "tag_on_each_side"},
                                              {LanguageSignal::kRequest, "request"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelLanguages, pairs, signal, tags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelUsage, bleu_tokenizer, is_tokenizer_automatic, lowercase,
                                                scored_with, languages, source_prefixes, target_prefixes,
                                                untrained_tokens, longest_source, new_tokens, origin)

namespace {

// Format 2 has a published model's languages in its origin, and a beam of 0 for a model without a run.
void migrate_format_2(Json& fields, ModelUsage& usage) {
  if (fields.value("beam_width", 0) == 0) {
    fields.erase("beam_width");
    fields.erase("maximum_decoding_length");
  }
  // No run here has trained it, so it is a published model. Those have learnt single sentences.
  if (usage.longest_source == 0) fields["split_sentences"] = true;
  const Json origin = fields.value("origin", Json::object());
  usage.languages = ModelLanguages::with_tags(origin.value("language_tokens", std::vector<std::string>()));
  for (const auto& [pair, request] : origin.value("tasks", std::map<std::string, std::string>()))
    usage.languages.add_request(pair.substr(0, pair.find(' ')), pair.substr(pair.find(' ') + 1), request);
}

}  // namespace

TranslateOptions ModelUsage::options_with(const OptionValues& given) const {
  TranslateOptions chosen = options.with(given);
  chosen.prefixes = languages.prefixes_to_translate(options, given);
  return chosen;
}

void ModelUsage::list_languages() {
  if (languages.is_told()) return;
  for (const std::string& prefix : source_prefixes) languages.add_trained({.prefixes = {prefix}});
  if (languages.pairs.empty())
    languages.add_trained({options.languages.source, options.languages.target, options.prefixes});
}

bool ModelUsage::is_reversed(const std::string& source, const std::string& target) const {
  const auto plain = [](const std::string& code) { return without_region(normal_language(code)); };
  return !source.empty() && !target.empty() && plain(source) != plain(target) &&
         plain(source) == plain(options.languages.target) && plain(target) == plain(options.languages.source);
}

ModelUsage read_usage(const Path& checkpoint) {
  if (!exists(checkpoint / kUsageFile)) return {};
  try {
    Json fields = parse_json(read_file(checkpoint / kUsageFile, kMaxVocabularyBytes));
    ModelUsage usage = fields;
    if (!fields.contains("languages")) migrate_format_2(fields, usage);
    usage.options = TranslateOptions().with(values_in(fields, &OptionRow::stored_as));
    if (!fields.contains("languages")) usage.list_languages();
    if (exists(checkpoint / kSentenceSplitterFile))
      usage.sentence_splitter = read_file(checkpoint / kSentenceSplitterFile, kMostSplitterBytes);
    if (exists(checkpoint / kShortlistFile))
      usage.shortlist = read_file(checkpoint / kShortlistFile, kMaxVocabularyBytes);
    return usage;
  } catch (const std::exception& error) {
    throw UserError("{} in '{}' is damaged ({}). Use another checkpoint.", kUsageFile, checkpoint.string(),
                    error.what());
  }
}

void write_usage(const ModelUsage& usage, const Path& checkpoint) {
  Json fields = usage;
  fields.update(usage.options.named(&OptionRow::stored_as));
  if (!usage.origin.is_published()) fields.erase("origin");
  replace_file(checkpoint / kUsageFile, dump_json(fields, 2) + "\n");
  if (!usage.sentence_splitter.empty() && !exists(checkpoint / kSentenceSplitterFile))
    write_file(checkpoint / kSentenceSplitterFile, usage.sentence_splitter);
  if (!usage.shortlist.empty() && !exists(checkpoint / kShortlistFile))
    write_file(checkpoint / kShortlistFile, usage.shortlist);
}

}  // namespace nmt
