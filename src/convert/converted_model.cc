#include "convert/converted_model.h"

#include <algorithm>

#include "base/log.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/import.h"
#include "convert/huggingface/tokenizer_files.h"
#include "text/model_languages.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

bool is_sentinel(const std::string& token) { return token.starts_with("<extra_id_"); }

// Older versions of the converter don't sign their work, but their vocabularies show it.
bool has_tokens_of_transformers(const std::vector<std::string>& tokens) {
  const auto is_telling = [](const std::string& token) { return is_sentinel(token) || is_language_tag(token); };
  return std::ranges::count(tokens, "<pad>") > 0 && std::ranges::any_of(tokens, is_telling);
}

// A word such as en_US may be an ordinary piece, so only the commonest form counts.
std::vector<std::string> language_tokens_among(const std::vector<std::string>& tokens) {
  std::map<char, std::vector<std::string>> by_form;
  for (const std::string& token : tokens) {
    if (!is_language_tag(token) || token[2] == '_') continue;
    by_form[std::isalpha(static_cast<uint8_t>(token.front())) != 0 ? 'a' : token.front()].push_back(token);
  }
  const auto most = std::ranges::max_element(by_form, {}, [](const auto& form) { return form.second.size(); });
  return most != by_form.end() ? most->second : std::vector<std::string>();
}

}  // namespace

std::optional<ConvertedModel> ConvertedModel::recognize(const ImportFiles& files, const ModelSpec& model,
                                                        const std::vector<std::string>& tokens) {
  if (!files.own_checkpoint().empty()) return std::nullopt;
  const Path library_file = files.find({"tokenizer.json"});
  const bool is_opus = !files.find({"source.spm"}).empty() && files.find({"metadata.json"}).empty() &&
                       std::ranges::any_of(tokens, [](const std::string& token) {
                         return token.starts_with(">>") && is_language_tag(token);
                       });
  if (!files.json("config.json").contains("loader") && library_file.empty() &&
      files.find({"tokenizer_config.json"}).empty() && !is_opus && !has_tokens_of_transformers(tokens))
    return std::nullopt;
  ConvertedModel converted;
  if (!library_file.empty()) converted.library_.emplace(hf::read_json_object(library_file));
  Origin& origin = converted.origin_;
  converted.languages_ = ModelLanguages::with_tags(language_tokens_among(tokens));
  if (nearest_family(model).family == Family::kT5 || converted.languages_.is_told())
    origin.model_type = nearest_family(model).model_type;
  return converted;
}

// Without a tokenizer.json, those of the family.
std::optional<PublishedRules> ConvertedModel::rules_for(const Tokenizer& tokenizer) const {
  if (library_) return library_->rules;
  const bool is_t5 = origin_.is_published() && origin_.traits()->family == Family::kT5;
  if (!is_t5 && !languages_.tags_both_sides()) return std::nullopt;
  PublishedRules rules{.uses_tokenizers = is_t5 || !languages_.tags.front().starts_with("__")};
  for (const std::string& token : tokenizer.vocabulary().tokens()) {
    if ((is_sentinel(token) || is_language_tag(token)) && !tokenizer.has_piece(token)) rules.added_tokens.insert(token);
  }
  return rules;
}

std::pair<Tokenizer, Tokenizer> ConvertedModel::tokenizers(const ImportFiles& files, const Vocabulary& source,
                                                           const Vocabulary& target) const {
  if (library_ && !files.names_tokenizer()) {
    const auto of = [&](const Vocabulary& vocabulary) {
      return Tokenizer(library_->subword_model, "tokenizer.json", vocabulary, library_->rules);
    };
    return {of(source), of(target)};
  }
  const auto [first, second] = files.tokenizers(source, target);
  return {with_rules(first, rules_for(first)), with_rules(second, rules_for(second))};
}

void ConvertedModel::restore_positions(ct2::Reader& file, const std::vector<std::string>& tokens, ModelSpec& model) {
  if (tokens.front() != "<pad>") return;
  for (const Side side : kSides) {
    const StackSpec& stack = model.stack(side);
    if (stack.position_table == 0 ||
        !hf::is_sinusoid_table(file.read(stack_name(side) + "/position_encodings/encodings"), Family::kM2m100, stack,
                               /*pad_id=*/1))
      return;
  }
  model.set_both(&StackSpec::position_table, 0);
  log::info("Note: CTranslate2's converter has moved this model's positions by one, and they are put back.");
}

void ConvertedModel::describe(ModelUsage& usage) const {
  usage.origin = origin_;
  usage.languages = languages_;
  hf::note_language_prefixes(usage);
  if (source_controls().end) log::info("Note: this model comes from transformers, so each source will end with </s>.");
}

}  // namespace nmt
