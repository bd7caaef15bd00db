#include "run/vocabulary_update.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "checkpoint/model_description.h"
#include "checkpoint/saved_model.h"
#include "run/new_token_translations.h"
#include "run/train_state.h"
#include "spec/tensors.h"
#include "text/model_languages.h"
#include "text/pipeline_files.h"
#include "text/pipeline_setup.h"
#include "text/protected_tokens.h"
#include "text/vocabulary_edits.h"

namespace nmt {
namespace {

// From one side's old vocabulary to its new one.
class RowMap {
 public:
  RowMap(const Vocabulary& before, const Vocabulary& after, const TokenStarts& starts,
         const TranslationsByToken& translations, std::string_view side)
      : old_size_(before.size()), tokens_(after.tokens()), starts_(starts), translations_(translations) {
    for (int64_t row = 0; row < before.size(); ++row) old_rows_[before.tokens()[row]] = row;
    const int64_t kept =
        std::ranges::count_if(tokens_, [&](const std::string& token) { return old_rows_.contains(token); });
    log::info("The {} vocabulary keeps {} tokens, gains {} and loses {}.", side, format_count(kept),
              format_count(after.size() - kept), format_count(old_size_ - kept));
  }

  int64_t old_size() const { return old_size_; }
  int64_t new_size() const { return std::ssize(tokens_); }

  // How many of the tokens right before <unk> are new, or were among the `earlier` such.
  int64_t count_new_at_end(int64_t earlier) const {
    const auto is_trained = [&](const std::string& token) {
      return old_rows_.contains(token) && old_rows_.at(token) < old_size_ - 1 - earlier;
    };
    return std::find_if(tokens_.rbegin() + 1, tokens_.rend(), is_trained) - tokens_.rbegin() - 1;
  }

  // A new token's weights follow its TokenStart. Without one they are drawn like the others', column by column, so that
  // it can be told from them at once. Its bias is their median, and its moments are zero.
  void write(const ArrayInfo& array, const std::vector<float>& values, SafetensorsWriter& writer) const {
    const int64_t width = array.size() / old_size_;
    const Table table{values, width, spread_of(values, width)};
    const std::vector<float> plain(width, array.name.ends_with("/bias") ? median_of(values) : 0);
    std::vector<float> block;
    for (const std::string& token : tokens_) {
      const bool has_row = old_rows_.contains(token) || array.name.ends_with("/weight");
      const std::vector<float> row = has_row ? with_translations(token, table) : plain;
      block.insert(block.end(), row.begin(), row.end());
      if (std::ssize(block) >= kMiB) writer.append(std::exchange(block, {}));
    }
    writer.append(block);
  }

 private:
  struct Table {
    const std::vector<float>& values;
    int64_t width;
    std::pair<std::vector<double>, std::vector<double>> spread;  // Each column's mean and deviation.
  };

  // A new token moves towards the known ones that translate it.
  std::vector<float> with_translations(const std::string& token, const Table& table) const {
    std::vector<float> row = row_of(token, table);
    if (old_rows_.contains(token) || !translations_.contains(token)) return row;
    const std::vector<float> start = row;
    for (const auto& [translation, probability] : translations_.at(token)) {
      if (!old_rows_.contains(translation)) continue;
      const std::vector<float> known = row_of(translation, table);
      for (int64_t i = 0; i < table.width; ++i) row[i] += probability * (known[i] - start[i]);
    }
    return row;
  }

  std::vector<float> row_of(const std::string& token, const Table& table) const {
    const auto& [values, width, spread] = table;
    if (const auto old = old_rows_.find(token); old != old_rows_.end())
      return {values.begin() + old->second * width, values.begin() + (old->second + 1) * width};
    TokenStart start = starts_.contains(token) ? starts_.at(token) : TokenStart();
    std::erase(start.parts, token);
    if (start.parts.empty()) start = {{}, 0, start.of_unknown, 1};
    RandomStream random(derive_key(kDefaultSeed, token));
    std::vector<float> row(width);
    for (int64_t i = 0; i < width; ++i) {
      row[i] = static_cast<float>((1 - start.of_parts - start.of_unknown) * spread.first[i] +
                                  start.of_noise * spread.second[i] * random.normal());
    }
    const auto add_share = [&](const std::string& other, float share) {
      std::ranges::transform(row, row_of(other, table), row.begin(),
                             [&](float sum, float value) { return sum + share * value; });
    };
    for (const std::string& part : start.parts)
      add_share(part, start.of_parts / static_cast<float>(start.parts.size()));
    add_share(tokens_.back(), start.of_unknown);
    return row;
  }

  std::pair<std::vector<double>, std::vector<double>> spread_of(const std::vector<float>& values, int64_t width) const {
    std::vector<double> means(width);
    std::vector<double> deviations(width);
    const auto rows = static_cast<double>(old_size_);
    for (size_t i = 0; i < values.size(); ++i) means[i % width] += values[i] / rows;
    for (size_t i = 0; i < values.size(); ++i)
      deviations[i % width] += std::pow(values[i] - means[i % width], 2) / rows;
    for (double& deviation : deviations) deviation = std::sqrt(deviation);
    return {means, deviations};
  }

  static float median_of(std::vector<float> values) {
    std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
    return values[values.size() / 2];
  }

  int64_t old_size_;
  std::vector<std::string> tokens_;
  const TokenStarts& starts_;
  const TranslationsByToken& translations_;
  std::unordered_map<std::string, int64_t> old_rows_;
};

// The name of an optimizer's array starts with that of its tensor.
template <typename Reader>
void map_arrays(Reader reader, const Path& to, const ModelSpec& model, const RowMap& source, const RowMap& target) {
  std::vector<TensorSpec> tables = tensors_of(model, {source.old_size(), target.old_size()});
  std::erase_if(tables, [](const TensorSpec& tensor) { return !tensor.vocabulary; });
  const auto map_of = [&](const ArrayInfo& array) -> const RowMap* {
    for (const TensorSpec& table : tables) {
      if (array.name.starts_with(table.name)) return table.vocabulary == Side::kSource ? &source : &target;
    }
    return nullptr;
  };
  std::vector<ArrayInfo> mapped = reader.arrays();
  for (ArrayInfo& array : mapped) {
    array.format = NumberFormat::kFloat32;
    const RowMap* map = map_of(array);
    if (map == nullptr) continue;
    if (array.shape.empty() || array.shape[0] != map->old_size())
      throw UserError("'{}' doesn't fit its checkpoint's vocabulary. Use another checkpoint.", array.name);
    array.shape[0] = map->new_size();
  }
  SafetensorsWriter writer(to, mapped);
  for (const ArrayInfo& array : reader.arrays()) {
    std::vector<float> values(array.size());
    reader.read(array, values);
    if (const RowMap* map = map_of(array)) {
      map->write(array, values, writer);
    } else {
      writer.append(values);
    }
  }
  writer.finish();
}

Tokenizer with_vocabulary(const Tokenizer& tokenizer, const Path& file) {
  return file.empty() ? tokenizer : tokenizer.with(tokenizer.subword_model(), Vocabulary::from_file(file));
}

// Without LIKE, it starts from the languages of its script, or else from all.
void add_language(const std::string& request, VocabularyEditor& editor, ModelUsage& usage) {
  ModelLanguages& languages = usage.languages;
  const size_t sign = request.find('=');
  const std::string token = languages.new_tag(request.substr(0, sign));
  if (std::ranges::count(languages.tags, token) > 0)
    throw UserError("--add_language {}: the model already has {}. Leave it out.", request, token);
  std::vector<std::string> related;
  if (sign != std::string::npos) related = {languages.tag_for(request.substr(sign + 1), "the related language")};
  for (const std::string& other : languages.tags) {
    if (sign == std::string::npos && other.ends_with(token.substr(token.size() - 5))) related.push_back(other);
  }
  if (related.empty()) related = languages.tags;
  log::info("Added the language {}, which starts from {}.", token,
            related.size() == 1 ? related.front() : fmt::format("the mean of {} others", related.size()));
  editor.add_tag(token, related);
  languages.tags.push_back(token);
  usage.untrained_tokens.insert(token);
}

// All that must be split as before: the training and validation text, and every prefix.
PairSource text_to_keep(const DataConfig& data, const ModelUsage& usage) {
  std::vector<ParallelFiles> corpora = data.train_files;
  for (const ValidationFiles& set : data.eval_sets) {
    corpora.push_back(set.files);
    for (const Path& references : set.more_references) corpora.push_back({set.files.source, references});
  }
  std::vector<TextPair> prefixes = {{usage.options.prefixes.source, usage.options.prefixes.target}};
  for (const ParallelFiles& files : corpora) {
    const auto [source, target] = languages_of(files);
    const Prefixes given = usage.languages.signal == LanguageSignal::kRequest
                               ? usage.languages.signalled(files.prefixes, {source, target})
                               : files.prefixes;
    prefixes.push_back({given.source, given.target});
  }
  for (const std::string& prefix : usage.source_prefixes) prefixes.push_back({prefix, ""});
  for (const std::string& prefix : usage.target_prefixes) prefixes.push_back({"", prefix});
  return [=](const PairVisitor& visit) {
    std::ranges::for_each(prefixes, visit);
    pairs_of(corpora)(visit);
  };
}

void add_protected_tokens(TextPipeline& pipeline, ModelUsage& usage, const DataConfig& data,
                          const TextPipeline& before) {
  pipeline.add_prefix_tokens(data);
  std::vector<std::string> tags = prefix_words(data, &Prefixes::source);
  std::ranges::move(prefix_words(data, &Prefixes::target), std::back_inserter(tags));
  for (const std::string& token : pipeline.missing_tokens(data)) {
    if (!before.source.vocabulary().has(token) && !before.target.vocabulary().has(token))
      usage.untrained_tokens.insert(token);
    if (pipeline.source.rules() != nullptr && std::ranges::count(tags, token) > 0) {
      VocabularyEditor(pipeline).add_tag(token, {});
    } else {
      pipeline.protected_tokens.push_back(token);
    }
  }
}

TokenStarts change_pipeline(TextPipeline& pipeline, ModelUsage& usage, const VocabularyUpdate& update,
                            const DataConfig& data) {
  const bool reads_text = update.adds_characters || update.subwords > 0 || update.trims;
  if (reads_text && data.train_files.empty())
    throw UserError(
        "--add_characters, --add_subwords and --trim read the training text. Set data.train_features_file.");
  const TextPipeline before = pipeline;
  std::optional<VocabularyEditor> editor;
  if (reads_text || !update.languages.empty()) editor.emplace(pipeline);
  pipeline.source = with_vocabulary(pipeline.source, update.source_vocabulary);
  pipeline.target = with_vocabulary(pipeline.target, update.target_vocabulary);
  if (editor) {
    for (const std::string& request : update.languages) add_language(request, *editor, usage);
  }
  if (!data.placeholders.empty()) require_subwords_to_mask(pipeline);
  add_protected_tokens(pipeline, usage, data, before);
  pipeline.set_placeholders(data.placeholders.empty() ? pipeline.masker.kinds() : data.placeholders);
  pipeline.source = protect(pipeline.source, pipeline.protected_tokens);
  pipeline.target = protect(pipeline.target, pipeline.protected_tokens);
  pipeline.add_prefix_tokens(data);
  if (!editor) return {};
  const auto masked = [&](const PairSource& pairs) -> PairSource {
    return [pairs, masker = pipeline.masker](const PairVisitor& visit) {
      pairs([&](const TextPair& pair) { visit(masker.mask(pair)); });
    };
  };
  if (update.adds_characters || update.subwords > 0) editor->add_characters(masked(pairs_of(data.train_files)));
  if (update.subwords > 0)
    editor->add_subwords(masked(pairs_of(data.train_files)), update.subwords, update.side_of_subwords);
  if (update.trims)
    editor->trim(masked(text_to_keep(data, usage)), {usage.languages.tags.begin(), usage.languages.tags.end()});
  return editor->starts();
}

// Scores with another vocabulary aren't comparable, and the batch size must be found again.
std::string state_to_go_on_with(const Checkpoint& checkpoint) {
  TrainState state = state_from_json_text(checkpoint.training_state, checkpoint.folder);
  state.evaluations.clear();
  state.plan.settings.clear();
  state.other_plans.clear();
  state.origin.clear();
  state.kept_steps.clear();
  state.stop_steps.clear();
  return to_json_text(state);
}

}  // namespace

std::string update_vocabulary(const Checkpoint& checkpoint, const VocabularyUpdate& update, const DataConfig& data) {
  require_no_checkpoints(update.output_dir);
  const TextPipeline before = read_pipeline(checkpoint.folder);
  TextPipeline after = before;
  ModelUsage usage = read_usage(checkpoint.folder);
  if (!checkpoint.can_resume) after.take_newest_rules();
  const TokenStarts starts = change_pipeline(after, usage, update, data);
  const bool merges = read_model_spec(checkpoint).has_lora();
  if (merges) log::info("Note: the adapters are merged into the weights, so a run from the result starts afresh.");
  const ModelSpec model = read_model_spec(checkpoint).without_lora();
  if (model.shares_input_embeddings() && after.source.vocabulary() != after.target.vocabulary())
    throw UserError(
        "this model has one embedding table for both languages. Give the same file as --src_vocab and --tgt_vocab.");

  const TranslationsByToken translations = update.starts_from_counts
                                               ? translations_of_new_tokens(before, after, pairs_of(data.train_files))
                                               : TranslationsByToken();
  if (update.starts_from_counts)
    log::info("{} start from their translations in the training text.",
              count_of(std::ssize(translations), "new token"));
  const RowMap source(before.source.vocabulary(), after.source.vocabulary(), starts, translations, "source");
  const RowMap target(before.target.vocabulary(), after.target.vocabulary(), starts, translations, "target");
  usage.new_tokens = {source.count_new_at_end(usage.new_tokens[0]), target.count_new_at_end(usage.new_tokens[1])};
  usage.origin.is_unchanged = usage.origin.is_unchanged && !merges &&
                              after.source.vocabulary() == before.source.vocabulary() &&
                              after.target.vocabulary() == before.target.vocabulary();
  const bool can_resume = !merges && checkpoint.can_resume && exists(checkpoint.folder / kOptimizerFile);
  const int64_t step = can_resume ? checkpoint.step : 0;
  if (can_resume) open_checkpoint(checkpoint.folder, CheckpointUse::kTrain);  // Checks the optimizer's file too.
  make_directories(update.output_dir);
  write_checkpoint(update.output_dir, step, can_resume ? state_to_go_on_with(checkpoint) : "{}",
                   [&](const Path& folder) {
                     using View = SavedWeights::View;
                     map_arrays(SavedWeights({&checkpoint, 1}, merges ? View::kMerged : View::kToTrainOn),
                                folder / kWeightsFile, model, source, target);
                     if (!merges && exists(checkpoint.folder / kAverageFile))
                       map_arrays(SavedWeights({&checkpoint, 1}), folder / kAverageFile, model, source, target);
                     if (can_resume)
                       map_arrays(SafetensorsReader(checkpoint.folder / kOptimizerFile), folder / kOptimizerFile, model,
                                  source, target);
                     write_description(model, after, usage, folder);
                   });
  return fmt::format("Saved '{}', with {}.", checkpoint_folder(update.output_dir, step).string(),
                     count_of(std::ssize(after.protected_tokens), "protected token"));
}

}  // namespace nmt
