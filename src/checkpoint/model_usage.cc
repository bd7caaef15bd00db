#include "checkpoint/model_usage.h"

#include "base/error.h"
#include "base/json.h"
#include "io/languages.h"
#include "text/vocabulary.h"

namespace nmt {

// These names are the checkpoint format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Origin, model_type, tokenizer_class, name, license, special_ids,
                                                language_tokens, tasks, is_unchanged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelUsage, beam_width, length_penalty, minimum_decoding_length,
                                                maximum_decoding_length, bleu_tokenizer, lowercase, source_prefix,
                                                target_prefix, source_language, target_language, source_prefixes,
                                                target_prefixes, untrained_tokens, origin, new_tokens, split_sentences,
                                                match_capitals, longest_source, is_tokenizer_automatic)

// JSON is YAML.
std::string ModelUsage::default_config() const {
  Json config = Json::object();
  if (beam_width > 0) {
    config["params"] = {{"beam_width", beam_width},
                        {"length_penalty", length_penalty},
                        {"minimum_decoding_length", minimum_decoding_length},
                        {"maximum_decoding_length", maximum_decoding_length}};
    config["eval"] = {{"lowercase", lowercase}};
    // `auto` differs from 13a only where 13a can't score.
    if (!is_tokenizer_automatic && bleu_tokenizer != "13a") config["eval"]["tokenize"] = bleu_tokenizer;
  }
  if (!source_prefix.empty()) config["infer"]["features_prefix"] = source_prefix;
  if (!target_prefix.empty()) config["infer"]["labels_prefix"] = target_prefix;
  if (match_capitals) config["infer"]["match_capitals"] = true;
  return config.dump();
}

bool ModelUsage::is_reversed(const std::string& source, const std::string& target) const {
  const auto plain = [](const std::string& code) { return without_region(normal_language(code)); };
  return !source.empty() && !target.empty() && plain(source) != plain(target) &&
         plain(source) == plain(target_language) && plain(target) == plain(source_language);
}

ModelUsage read_usage(const Path& checkpoint) {
  if (!exists(checkpoint / kUsageFile)) return {};
  try {
    ModelUsage usage = parse_json(read_file(checkpoint / kUsageFile, kMaxVocabularyBytes));
    usage.is_stored = true;
    // No run here has trained it, so it is a published model. Those have learnt single sentences.
    if (usage.longest_source == 0) usage.split_sentences = true;
    if (exists(checkpoint / kSentenceSplitterFile))
      usage.sentence_splitter = read_file(checkpoint / kSentenceSplitterFile, kMostSplitterBytes);
    return usage;
  } catch (const Json::exception& error) {
    throw UserError("{} in '{}' is damaged ({}). Use another checkpoint.", kUsageFile, checkpoint.string(),
                    error.what());
  }
}

void write_usage(const ModelUsage& usage, const Path& checkpoint) {
  if (!usage.is_stored) return;
  Json fields = usage;
  if (!usage.origin.is_published()) fields.erase("origin");
  if (usage.new_tokens == ModelUsage().new_tokens) fields.erase("new_tokens");
  replace_file(checkpoint / kUsageFile, fields.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  if (!usage.sentence_splitter.empty() && !exists(checkpoint / kSentenceSplitterFile))
    write_file(checkpoint / kSentenceSplitterFile, usage.sentence_splitter);
}

}  // namespace nmt
