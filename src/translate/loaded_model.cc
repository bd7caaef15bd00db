#include "translate/loaded_model.h"

#include <numeric>

#include "base/error.h"
#include "base/units.h"
#include "checkpoint/tensor_files.h"
#include "decode/search.h"
#include "model/alignments.h"
#include "model/allocation.h"
#include "model/losses.h"

namespace nmt {
namespace {

const Checkpoint& checkpoint_of(const ModelDescription& model) {
  if (!model.checkpoint) throw std::logic_error("a model without a checkpoint has no weights to load");
  return *model.checkpoint;
}

void require_same_tokens(const ModelDescription& first, const ModelDescription& other) {
  if (other.pipeline.source == first.pipeline.source && other.pipeline.target == first.pipeline.target &&
      other.pipeline.source_controls == first.pipeline.source_controls &&
      other.spec.decoder_start_token == first.spec.decoder_start_token)
    return;
  throw UserError(
      "'{}' and '{}' have different tokens, so they can't be an ensemble. Train the second with the first's "
      "subwords, as data.subwords.model, or with its vocabularies.",
      checkpoint_of(first).folder.string(), checkpoint_of(other).folder.string());
}

// Matrices that are stored in less than float32 stay so, unless memory is plentiful: the numbers are the same either
// way.
void choose_storage(Parameters& parameters, const Checkpoint& checkpoint, NumberFormat rounding, int64_t limit) {
  const SavedWeights saved({&checkpoint, 1}, SavedWeights::View::kAsStored);
  const bool rounds = rounding != NumberFormat::kFloat32 && checkpoint.frozen_file.empty();
  const int64_t plain_bytes = parameters.weight_bytes();
  if (!rounds && plain_bytes < limit / 3) return;
  parameters.choose_storage([&](const Parameter& matrix) {
    if (rounds && matrix.adapted_blocks.empty()) return WeightStorage{rounding, true};
    const NumberFormat format = saved.stored_format(matrix.name).value_or(NumberFormat::kFloat32);
    const bool is_narrow = format == NumberFormat::kBfloat16 || format == NumberFormat::kInt8;
    return WeightStorage{is_narrow ? format : NumberFormat::kFloat32, is_narrow || plain_bytes > limit / 4 * 3};
  });
}

std::deque<Transformer> load_members(std::span<const ModelDescription> members, const Device& device,
                                     const LoadOptions& options) {
  const int64_t share_of_memory = device.memory().limit() / std::ssize(members);
  std::deque<Transformer> models;
  for (const ModelDescription& member : members) {
    require_same_tokens(members.front(), member);
    const Checkpoint& checkpoint = checkpoint_of(member);
    Transformer& model = models.emplace_back(member.spec, member.vocabulary(), options.type);
    choose_storage(model.parameters(), checkpoint, options.rounding, share_of_memory);
    if (!fits_in_memory([&] { allocate_model(model, device); })) {
      throw UserError(
          "the model's weights ({}) don't fit in {}. Free some memory, or raise train.memory_limit. Or round them: "
          "leave "
          "out --config, and add --set train.frozen_weights=16bit or int8.",
          format_bytes(model.parameters().weight_bytes()), format_bytes(share_of_memory));
    }
    load_weights_to_translate({&checkpoint, 1}, model.parameters());
    checkpoint.release();
  }
  return models;
}

void run_on_pairs(const Batch& pairs, const Batching& batching, std::string_view phase,
                  const std::function<void(IndexRange)>& work) {
  const auto failed =
      run_in_micro_batches(pairs.costs(batching.limit.unit), batching.limit.size, work, batching.on_split);
  if (!failed) return;
  throw RunError(
      "out of memory {} line {} alone ({} source and {} target tokens). Free some memory, or split that line.", phase,
      pairs.pair_numbers[*failed], pairs.shape(*failed).source, pairs.shape(*failed).target);
}

}  // namespace

LoadedModel::LoadedModel(std::vector<ModelDescription> members, const Device& device, const LoadOptions& options)
    : own_descriptions_(std::move(members)),
      own_weights_(load_members(own_descriptions_, device, options)),
      description_(own_descriptions_.front()),
      models_(own_weights_.front()) {
  for (size_t i = 1; i < own_weights_.size(); ++i) models_.members.push_back(&own_weights_[i]);
}

LoadedModel::LoadedModel(const Transformer& weights, const ModelDescription& description)
    : description_(description), models_(weights) {}

std::optional<Shortlist> LoadedModel::shortlist_of(const ModelDescription& model) {
  if (model.usage.shortlist.empty()) return std::nullopt;
  return Shortlist(model.pipeline, model.usage.shortlist);
}

std::vector<ScoredPair> LoadedModel::score(std::span<const Example> pairs, const TranslateOptions& options,
                                           const Batching& batching) const {
  std::vector<EncodedPair> encoded;
  std::vector<ScoredPair> scores;
  Batch batch;
  for (const auto& [line, source, target, context] : pairs) {
    const EncodedPair& pair =
        encoded.emplace_back(description_.pipeline.encode({source, target}, options.prefixes, Purpose::kInference));
    batch.add(line, pair.source.ids, pair.target.ids);
    Notices& notices = scores.emplace_back().notices = input_check_.check_source(source, options.prefixes.source);
    if (pair.source.is_cut) notices.push_back({Notice::Kind::kCutSide});
    if (pair.target.is_cut) notices.push_back({Notice::Kind::kCutSide, "", Side::kTarget});
  }
  run_on_pairs(batch, batching, "while scoring", [&](IndexRange range) {
    const Batch part = batch.slice(range);
    const std::vector<float> losses = token_losses(models_, part);
    const std::vector<Alignment> alignments =
        options.wants_alignments ? align(models_, part) : std::vector<Alignment>(part.size());
    for (int64_t i = 0; i < part.size(); ++i) {
      const auto [begin, end] = std::pair{part.target.offsets[i], part.target.offsets[i + 1]};
      ScoredPair& score = scores[range.begin + i];
      score.labels.assign(part.labels.begin() + begin, part.labels.begin() + end);
      score.losses.assign(losses.begin() + begin, losses.begin() + end);
      score.loss = std::accumulate(score.losses.begin(), score.losses.end(), 0.0);
      if (!std::isfinite(score.loss)) throw not_a_number("a score");
      if (!options.wants_alignments) continue;
      const EncodedPair& pair = encoded[range.begin + i];
      score.alignment.add(alignments[i], pair.source, pair.target.line_begin);
      score.alignment.measure(description_.pipeline, pair.source.line(), pair.target.line());
    }
  });
  return scores;
}

double LoadedModel::total_loss(const Batch& pairs, const Batching& batching) const {
  double sum = 0;
  run_on_pairs(pairs, batching, "in the evaluation phase, on",
               [&](IndexRange range) { sum += negative_log_likelihood(models_, pairs.slice(range)); });
  return sum;
}

bool LoadedModel::fits(PairShape shape, const TranslateOptions* options) const {
  Batch batch;
  batch.add(0, TokenIds(shape.source, kEosId), TokenIds(shape.target - 1, kEosId));
  return fits_in_memory([&] {
    negative_log_likelihood(models_, batch);
    if (options == nullptr) return;
    TranslateOptions longest = *options;
    longest.minimum_decoding_length = longest.maximum_decoding_length;
    decode_batch(models_, batch.source, longest, {0});
  });
}

int64_t LoadedModel::batch_tokens(const TranslateOptions& options, int64_t free_bytes) const {
  return decoding_batch_tokens(models_.first(), options, free_bytes / std::ssize(models_.members));
}

void LoadedModel::replace_weights(std::span<const Checkpoint> checkpoints) const {
  load_weights_to_translate(checkpoints, models_.first().parameters());
}

}  // namespace nmt
