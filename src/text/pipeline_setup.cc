#include "text/pipeline_setup.h"

#include "base/error.h"
#include "base/log.h"
#include "text/csv.h"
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

// `subword_model` may be empty. `opennmt` is optional, and takes its place.
Tokenizer make_tokenizer(const Path& subword_model, const OpenNmtConfig* opennmt, Vocabulary vocabulary) {
  if (opennmt != nullptr) return {opennmt->read(), opennmt->name, std::move(vocabulary)};
  if (subword_model.empty()) return Tokenizer(std::move(vocabulary));
  return {read_file(subword_model, kMaxVocabularyBytes), subword_model, std::move(vocabulary)};
}

// A model that OpenNMT-tf has trained must get the very tokens that it got there.
std::pair<Tokenizer, Tokenizer> read_tokenizers(const TextConfig& data, bool is_trained_by_opennmt) {
  const auto read = [&](const SubwordSide& side, const Tokenization& tokenization, const Path& file) {
    Vocabulary vocabulary = Vocabulary::from_file(file);
    const bool differs_from_ours =
        side.model.empty() || std::ranges::any_of(vocabulary.tokens(), opennmt::is_placeholder);
    const bool takes_opennmt = tokenization.needs_opennmt() || (is_trained_by_opennmt && differs_from_ours);
    return make_tokenizer(side.model, takes_opennmt && tokenization.opennmt ? &*tokenization.opennmt : nullptr,
                          std::move(vocabulary));
  };
  const SubwordConfig subwords = data.subwords.value_or(SubwordConfig{});
  return {read(subwords.source, data.source_tokenization, data.source_vocabulary),
          read(subwords.target, data.target_tokenization, data.target_vocabulary)};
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
  if (!data.source_vocabulary.empty()) return read_tokenizers(data, /*is_trained_by_opennmt=*/false);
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

bool contradicts(const Tokenization& tokenization, const Tokenizer& trained) {
  const opennmt::Description* own = trained.opennmt();
  if (own == nullptr || !tokenization.opennmt) return own != nullptr || tokenization.needs_opennmt();
  const auto& files = tokenization.opennmt->files;
  return own->options != tokenization.opennmt->options || own->files.size() != files.size() ||
         std::ranges::any_of(files, [&](const auto& file) {
           return !own->files.contains(file.first) ||
                  (exists(file.second) && read_file(file.second, kMaxVocabularyBytes) != own->files.at(file.first));
         });
}

}  // namespace

TextPipeline pipeline_of_opennmt_tf(const TextConfig& data) {
  const auto [source, target] = read_tokenizers(data, /*is_trained_by_opennmt=*/true);
  return {source, target, data.source_sequence_controls.value_or(SequenceControls{})};
}

void require_subwords_to_mask(const TextPipeline& pipeline) {
  if (!pipeline.has_subwords())
    throw UserError(
        "data.placeholders is for raw text with SentencePiece, and this model {}. Remove it, or use data.subwords.",
        pipeline.has_opennmt() ? "has OpenNMT's tokenizer" : "takes text that is split by spaces");
}

TextPipeline prepare_pipeline(const TextConfig& data, const Path& model_dir) {
  const std::vector<std::string> tokens = find_protected_tokens(data, /*reads_text=*/!data.needs_opennmt());
  const auto [source, target] = prepare_tokenizers(data, model_dir, tokens);
  const SubwordConfig subwords = data.subwords.value_or(SubwordConfig{});
  TextPipeline pipeline{protect(source, tokens),
                        protect(target, tokens),
                        data.source_sequence_controls.value_or(SequenceControls{}),
                        subwords.source.trainer_options,
                        subwords.target.trainer_options,
                        tokens};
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
    for (const auto& [key, side, tokenization, tokenizer, options] :
         {std::tuple{"source_tokenization", &subwords.source, &data.source_tokenization, &trained.source,
                     &trained.source_options},
          {"target_tokenization", &subwords.target, &data.target_tokenization, &trained.target,
           &trained.target_options}}) {
      refuse_if(
          contradicts(*tokenization, *tokenizer) ||
              (tokenizer->opennmt() == nullptr && contradicts(*side, *tokenizer, *options, trained, has_vocabulary)),
          has_vocabulary ? key : "subwords");
    }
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
