#include "text/pipeline.h"

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "text/csv.h"
#include "text/plain_marks.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

Tokenizer prepare_subwords(const SubwordSide& side, const std::vector<TextColumn>& texts, const Path& model_file,
                           const std::vector<std::string>& protected_tokens, const Masker& masker) {
  if (!side.model.empty()) return {read_file(side.model, kMaxVocabularyBytes), side.model};
  SubwordOptions options = side.trainer_options;
  // SentencePiece refuses a symbol that is given twice. With the user's own list, ours are added afterwards.
  if (!protected_tokens.empty()) options.emplace("user_defined_symbols", to_csv(protected_tokens));
  return {learn_subwords(texts, options, model_file, masker), model_file};
}

// `subword_model` may be empty.
Tokenizer read_tokenizer(const Path& subword_model, const Path& vocabulary_file) {
  Vocabulary vocabulary = Vocabulary::from_file(vocabulary_file);
  if (subword_model.empty()) return Tokenizer(std::move(vocabulary));
  return {read_file(subword_model, kMaxVocabularyBytes), subword_model, std::move(vocabulary)};
}

// `sides` holds 0 for the source and 1 for the target.
std::vector<TextColumn> training_text(const TextConfig& data, std::initializer_list<int> sides) {
  std::vector<TextColumn> texts;
  for (const int side : sides) {
    for (const ParallelFiles& files : data.train_files) {
      texts.push_back(files.is_one_file() ? TextColumn{files.source, side, files.reading}
                                          : TextColumn{side == 0 ? files.source : files.target});
    }
  }
  return texts;
}

std::pair<Tokenizer, Tokenizer> prepare_tokenizers(const TextConfig& data, const Path& model_dir,
                                                   const std::vector<std::string>& protected_tokens) {
  const Masker masker(data.placeholders, protected_tokens);
  if (!data.source_vocabulary.empty()) {
    const SubwordConfig subwords = data.subwords.value_or(SubwordConfig{});
    return {read_tokenizer(subwords.source.model, data.source_vocabulary),
            read_tokenizer(subwords.target.model, data.target_vocabulary)};
  }
  if (data.subwords && data.subwords->shared) {
    const Tokenizer both = prepare_subwords(data.subwords->source, training_text(data, {0, 1}),
                                            model_dir / "sentencepiece.model", protected_tokens, masker);
    return {both, both};
  }
  if (data.subwords) {
    return {prepare_subwords(data.subwords->source, training_text(data, {0}), model_dir / "source.model",
                             protected_tokens, masker),
            prepare_subwords(data.subwords->target, training_text(data, {1}), model_dir / "target.model",
                             protected_tokens, masker)};
  }
  throw UserError(
      "the configuration doesn't say how to split the text. For raw text, add 'subwords: {{vocab_size: 8000}}' "
      "under data. For tokenized text, set data.source_vocabulary and data.target_vocabulary.");
}

// A file that has since been moved or deleted contradicts nothing: the checkpoint has its own copy.
bool contradicts(const Path& vocabulary_file, const Tokenizer& trained, const TextPipeline& pipeline) {
  return exists(vocabulary_file) &&
         with_tokens(Vocabulary::from_file(vocabulary_file), pipeline.protected_tokens) != trained.vocabulary();
}

bool contradicts(const SubwordSide& side, const Tokenizer& trained, const SubwordOptions& trained_options,
                 const TextPipeline& pipeline, bool has_vocabulary) {
  if (has_vocabulary && side.model.empty()) return !trained.subword_model().empty();
  if (trained.subword_model().empty()) return true;
  if (side.model.empty()) return !side.trainer_options.empty() && side.trainer_options != trained_options;
  return exists(side.model) && protect_in_model(read_file(side.model, kMaxVocabularyBytes),
                                                pipeline.protected_tokens) != trained.subword_model();
}

TokenIds encode_within(const TextPipeline& pipeline, const Tokenizer& side, std::string_view line,
                       const std::string& prefix, int64_t most_tokens, int64_t* cuts) {
  TokenIds ids =
      pipeline.with_prefix(side, prefix, pipeline.encode_plainly(side, line.substr(0, TextPipeline::kMostInputBytes)));
  if (cuts != nullptr && (std::ssize(ids) > most_tokens || line.size() > TextPipeline::kMostInputBytes)) ++*cuts;
  ids.resize(std::min(std::ssize(ids), most_tokens));
  return ids;
}

}  // namespace

bool TextPipeline::has_numbered_tokens() const {
  return std::ranges::all_of(NumberedToken::all(), [&](const NumberedToken& token) {
    return source.has_piece(token.text()) && target.has_piece(token.text());
  });
}

void TextPipeline::take_newest_rules() {
  rules = TextRules::kNewest;
  set_placeholders(masker.kinds());
}

void require_subwords_to_mask(const TextPipeline& pipeline) {
  if (!pipeline.has_subwords())
    throw UserError(
        "data.placeholders is for raw text, and this model takes text that is split by spaces. Remove it, or use "
        "data.subwords.");
}

bool TextPipeline::is_tag(const Tokenizer& side, const std::string& word) const {
  if (side.rules() != nullptr) return side.is_added_token(word);
  return whole_tags && side.vocabulary().has(word) && (prefix_tokens.contains(word) || is_shaped_like_tag(word));
}

TokenIds TextPipeline::encode(const Tokenizer& side, std::string_view line) const {
  TokenIds ids;
  for (std::string word = first_word(line); is_tag(side, word); word = first_word(line)) {
    ids.push_back(side.vocabulary().id(word));
    line = utf8::trim(utf8::trim(line).substr(word.size()));
  }
  const TokenIds rest = side.encode(line);
  ids.insert(ids.end(), rest.begin(), rest.end());
  return ids;
}

TokenIds TextPipeline::encode_plainly(const Tokenizer& side, std::string_view line) const {
  TokenIds ids = encode(side, line);
  if (std::ranges::count(ids, side.vocabulary().unknown_id()) > 0) ids = encode(side, with_plain_marks(side, line));
  return ids;
}

TokenIds TextPipeline::encode_prefix(const Tokenizer& side, const std::string& prefix) const {
  return whole_tags && side.rules() == nullptr && side.vocabulary().has(prefix) ? TokenIds{side.vocabulary().id(prefix)}
                                                                                : encode(side, prefix);
}

TokenIds TextPipeline::with_prefix(const Tokenizer& side, const std::string& prefix, TokenIds ids) const {
  if (prefix.empty() || ids.empty()) return ids;
  const TokenIds start = encode_prefix(side, prefix);
  ids.insert(ids.begin(), start.begin(), start.end());
  return ids;
}

TokenIds TextPipeline::resample(const Tokenizer& side, std::span<const TokenId> ids,
                                const SubwordSampling& sampling) const {
  const auto text =
      std::ranges::find_if_not(ids, [&](TokenId id) { return is_tag(side, side.vocabulary().tokens()[id]); });
  TokenIds sampled = side.resample({text, ids.end()}, sampling);
  sampled.insert(sampled.begin(), ids.begin(), text);
  return sampled;
}

TokenIds TextPipeline::encode_source(std::string_view line, const std::string& prefix, int64_t* cuts) const {
  const std::string typed = first_word(line);
  const bool replaces_prefix = !prefix.empty() && whole_tags && source.vocabulary().has(typed) &&
                               is_shaped_like_tag(typed) &&
                               ((prefix_tokens.contains(typed) && prefix_tokens.contains(prefix)) || typed == prefix ||
                                (is_language_tag(typed) && is_language_tag(prefix)));
  return add_bos_and_eos(encode_within(*this, source, line, replaces_prefix ? "" : prefix,
                                       kMostInputTokens - source_controls.count(), cuts));
}

TokenIds TextPipeline::encode_target(std::string_view line, const std::string& prefix, int64_t* cuts) const {
  return encode_within(*this, target, line, prefix, kMostInputTokens, cuts);
}

TextPipeline::EncodedPair TextPipeline::encode_pair(const TextPair& pair, const Prefixes& prefixes) const {
  const TextPair masked = masker.mask(pair);
  EncodedPair encoded;
  encoded.source = encode_source(masked.source, prefixes.source, &encoded.cuts);
  if (encoded.source.empty()) encoded.source.push_back(kEosId);
  encoded.target = encode_target(masked.target, prefixes.target, &encoded.cuts);
  return encoded;
}

void TextPipeline::add_prefix_tokens(const TextConfig& data) {
  for (const auto& [side, tokenizer] : {std::pair{&Prefixes::source, &source}, {&Prefixes::target, &target}}) {
    for (const std::string& word : prefix_words(data, side)) {
      if (tokenizer->vocabulary().has(word)) prefix_tokens.insert(word);
    }
  }
}

std::vector<std::string> TextPipeline::missing_tokens(const TextConfig& data) const {
  std::set<std::string> known(protected_tokens.begin(), protected_tokens.end());
  if (whole_tags) known.insert(prefix_tokens.begin(), prefix_tokens.end());
  std::vector<std::string> tokens = find_protected_tokens(data);
  std::erase_if(tokens, [&](const std::string& token) { return known.contains(token); });
  return tokens;
}

std::vector<std::string> TextPipeline::inline_tokens() const {
  std::vector<std::string> tokens = protected_tokens;
  std::erase_if(tokens,
                [&](const std::string& token) { return prefix_tokens.contains(token) || is_language_tag(token); });
  return tokens;
}

TokenIds TextPipeline::add_bos_and_eos(TokenIds ids) const {
  if (ids.empty()) return ids;
  if (source_controls.start) ids.insert(ids.begin(), kBosId);
  if (source_controls.end) ids.push_back(kEosId);
  return ids;
}

TextPipeline prepare_pipeline(const TextConfig& data, const Path& model_dir) {
  const std::vector<std::string> tokens = find_protected_tokens(data);
  const auto [source, target] = prepare_tokenizers(data, model_dir, tokens);
  const SubwordConfig subwords = data.subwords.value_or(SubwordConfig{});
  TextPipeline pipeline{protect(source, tokens),
                        protect(target, tokens),
                        data.source_sequence_controls.value_or(SequenceControls{}),
                        subwords.source.trainer_options,
                        subwords.target.trainer_options,
                        tokens,
                        /*whole_tags=*/true};
  pipeline.add_prefix_tokens(data);
  pipeline.set_placeholders(data.placeholders);
  if (pipeline.masker.is_on()) require_subwords_to_mask(pipeline);
  return pipeline;
}

void require_same_pipeline(const TextConfig& data, const TextPipeline& trained, const Path& checkpoint) {
  const auto refuse_if = [&](bool differs, std::string_view key) {
    if (!differs) return;
    throw UserError(
        "data.{} differs from what '{}' was trained with. Set it back or remove it (the checkpoint has its own copy), "
        "or choose a new model_dir for a new model.",
        key, checkpoint.string());
  };
  refuse_if(contradicts(data.source_vocabulary, trained.source, trained), "source_vocabulary");
  refuse_if(contradicts(data.target_vocabulary, trained.target, trained), "target_vocabulary");
  if (const bool has_vocabulary = !data.source_vocabulary.empty(); has_vocabulary || data.subwords) {
    const SubwordConfig subwords = data.subwords.value_or(SubwordConfig{});
    refuse_if(contradicts(subwords.source, trained.source, trained.source_options, trained, has_vocabulary),
              has_vocabulary ? "source_tokenization" : "subwords");
    refuse_if(contradicts(subwords.target, trained.target, trained.target_options, trained, has_vocabulary),
              has_vocabulary ? "target_tokenization" : "subwords");
  }
  const bool has_other_controls =
      data.source_sequence_controls.value_or(trained.source_controls) != trained.source_controls;
  refuse_if(has_other_controls && !data.controls_name_no_side, "source_sequence_controls");
  if (has_other_controls)
    log::warning(
        "data.sequence_controls has no effect: '{}' was trained with other settings for BOS and EOS, and keeps them.",
        checkpoint.string());
}

}  // namespace nmt
