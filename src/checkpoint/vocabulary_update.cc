#include "checkpoint/vocabulary_update.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/saved_model.h"
#include "checkpoint/train_state.h"
#include "spec/tensors.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

// From one side's old vocabulary to its new one.
class RowMap {
 public:
  RowMap(const Vocabulary& before, const Vocabulary& after, std::string_view side)
      : old_size_(before.size()), tokens_(after.tokens()) {
    for (int64_t row = 0; row < before.size(); ++row) old_rows_[before.tokens()[row]] = row;
    const int64_t kept =
        std::ranges::count_if(tokens_, [&](const std::string& token) { return old_rows_.contains(token); });
    log::info("The {} vocabulary keeps {} tokens, gains {} and loses {}.", side, format_count(kept),
              format_count(after.size() - kept), format_count(old_size_ - kept));
  }

  int64_t old_size() const { return old_size_; }
  int64_t new_size() const { return std::ssize(tokens_); }

  // A new token's weights are drawn like the others', column by column, so that it can be told from them at once. Its
  // bias is their median, and its moments are zero.
  std::vector<float> apply(const ArrayInfo& array, const std::vector<float>& values) const {
    const int64_t width = array.size() / old_size_;
    const auto [means, deviations] = spread_of(values, width);
    std::vector<float> mapped;
    for (const std::string& token : tokens_) {
      if (const auto old = old_rows_.find(token); old != old_rows_.end()) {
        mapped.insert(mapped.end(), values.begin() + old->second * width, values.begin() + (old->second + 1) * width);
      } else if (array.name.ends_with("/weight")) {
        RandomStream random(derive_key(kDefaultSeed, token));
        for (int64_t i = 0; i < width; ++i)
          mapped.push_back(static_cast<float>(means[i] + deviations[i] * random.normal()));
      } else {
        mapped.insert(mapped.end(), width, array.name.ends_with("/bias") ? median_of(values) : 0);
      }
    }
    return mapped;
  }

 private:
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
  std::unordered_map<std::string, int64_t> old_rows_;
};

// The name of an optimizer's array starts with that of its tensor.
void map_arrays(const Path& from, const Path& to, const ModelSpec& model, const RowMap& source, const RowMap& target) {
  std::vector<TensorSpec> tables = tensors_of(model, {source.old_size(), target.old_size()});
  std::erase_if(tables, [](const TensorSpec& tensor) { return !tensor.vocabulary; });
  const auto map_of = [&](const ArrayInfo& array) -> const RowMap* {
    for (const TensorSpec& table : tables) {
      if (array.name.starts_with(table.name)) return table.vocabulary == Side::kSource ? &source : &target;
    }
    return nullptr;
  };
  SafetensorsReader reader(from);
  std::vector<ArrayInfo> mapped = reader.arrays();
  for (ArrayInfo& array : mapped) {
    const RowMap* map = map_of(array);
    if (map == nullptr) continue;
    if (array.shape.empty() || array.shape[0] != map->old_size())
      throw UserError("'{}' in '{}' doesn't fit its vocabulary. Use another checkpoint.", array.name, from.string());
    array.shape[0] = map->new_size();
  }
  SafetensorsWriter writer(to, mapped);
  for (const ArrayInfo& array : reader.arrays()) {
    std::vector<float> values(array.size());
    reader.read(array, values);
    const RowMap* map = map_of(array);
    writer.append(map != nullptr ? map->apply(array, values) : values);
  }
  writer.finish();
}

Tokenizer with_vocabulary(const Tokenizer& tokenizer, const Path& file) {
  if (file.empty()) return tokenizer;
  if (tokenizer.subword_model().empty()) return Tokenizer(Vocabulary::from_file(file));
  return {tokenizer.subword_model(), "the checkpoint's subwords", Vocabulary::from_file(file)};
}

// Scores with another vocabulary aren't comparable, and the batch size must be found again.
std::string state_to_go_on_with(const Checkpoint& checkpoint) {
  TrainState state = state_from_json_text(checkpoint.training_state, checkpoint.folder);
  state.evaluations.clear();
  state.plan.settings.clear();
  state.origin.clear();
  state.kept_steps.clear();
  state.stop_steps.clear();
  return to_json_text(state);
}

}  // namespace

void update_vocabulary(const Checkpoint& checkpoint, const VocabularyUpdate& update, const TextConfig& data) {
  require_no_checkpoints(update.output_dir);
  const TextCodec before = read_codec(checkpoint.folder);
  TextCodec after = before;
  ModelUsage usage = read_usage(checkpoint.folder);
  after.add_prefix_tokens(data);
  for (const std::string& token : after.missing_tokens(data)) {
    after.protected_tokens.push_back(token);
    if (!before.source.vocabulary().has(token) && !before.target.vocabulary().has(token))
      usage.untrained_tokens.insert(token);
  }
  usage.is_stored = usage.is_stored || !usage.untrained_tokens.empty();
  after.source = protect(with_vocabulary(before.source, update.source_vocabulary), after.protected_tokens);
  after.target = protect(with_vocabulary(before.target, update.target_vocabulary), after.protected_tokens);
  after.add_prefix_tokens(data);
  const ModelSpec model = read_model_spec(checkpoint);
  if (model.shares_input_embeddings() && after.source.vocabulary() != after.target.vocabulary())
    throw UserError(
        "this model has one embedding table for both languages. Give the same file as --src_vocab and --tgt_vocab.");

  const RowMap source(before.source.vocabulary(), after.source.vocabulary(), "source");
  const RowMap target(before.target.vocabulary(), after.target.vocabulary(), "target");
  const bool can_resume = checkpoint.can_resume && exists(checkpoint.folder / kOptimizerFile);
  const int64_t step = can_resume ? checkpoint.step : 0;
  if (can_resume) open_checkpoint(checkpoint.folder, CheckpointUse::kTrain);  // Checks the optimizer's file too.
  make_directories(update.output_dir);
  write_checkpoint(update.output_dir, step, can_resume ? state_to_go_on_with(checkpoint) : "{}",
                   [&](const Path& folder) {
                     for (const char* name : {kWeightsFile, kAverageFile, kOptimizerFile}) {
                       if (exists(checkpoint.folder / name))
                         map_arrays(checkpoint.folder / name, folder / name, model, source, target);
                     }
                     write_file(folder / kModelConfigFile, model_to_yaml(model));
                     write_codec(after, folder);
                     write_usage(usage, folder);
                   });
  log::info("Saved '{}', with {} protected token(s).", checkpoint_folder(update.output_dir, step).string(),
            after.protected_tokens.size());
}

}  // namespace nmt
