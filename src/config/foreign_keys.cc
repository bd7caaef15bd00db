#include "config/foreign_keys.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/yaml_section.h"

namespace nmt {
namespace {

struct RenamedKey {
  const char* theirs;
  std::vector<std::string> ours;
};

struct HarmlessKey {
  const char* key;
  const char* reason;
  const char* refused_value = nullptr;
};

struct RefusedKey {
  const char* key;
  const char* reason;
  const char* harmless_value = nullptr;  // The one that turns the feature off, as null does.
};

const std::vector<RenamedKey> kRenamedKeys = {
    {"data.source_words_vocabulary", {"data.source_vocabulary"}},
    {"data.target_words_vocabulary", {"data.target_vocabulary"}},
    {"params.clip_gradients", {"params.optimizer_params.global_clipnorm"}},
    {"params.dropout", {"model.dropout", "model.attention_dropout", "model.ffn_dropout"}},
    {"params.maximum_iterations", {"params.maximum_decoding_length"}},
    {"params.num_hypotheses", {"infer.n_best"}},
    {"params.optimizer_params.beta1", {"params.optimizer_params.beta_1"}},
    {"params.optimizer_params.beta2", {"params.optimizer_params.beta_2"}},
    {"params.weight_decay", {"params.optimizer_params.weight_decay"}},
    {"train.report_every", {"train.save_summary_steps"}},
    {"train.save_checkpoint_steps", {"train.save_checkpoints_steps"}},
    {"train.train_steps", {"train.max_step"}},
    {"train.valid_steps", {"eval.steps"}},
    {"train.warmup_steps", {"params.decay_params.warmup_steps"}},
    {"eval.external_evaluators", {"eval.scorers"}},
};

constexpr const char* kNoPadding = "batches hold no padding";
constexpr const char* kNoQueue = "the text is read without a queue";
constexpr const char* kOnlyForNoise = "it is only for decoding noise and contrastive learning";
constexpr const char* kMappedCorpus = "the corpus is tokenized beforehand, and read without a queue";

const std::vector<HarmlessKey> kHarmlessKeys = {
    {"data.export_vocabulary_assets", "an export always holds its vocabularies"},
    {"params.average_loss_in_time", "the loss is always the mean over an update's target tokens"},
    {"params.decoding_subword_token", kOnlyForNoise},
    {"params.decoding_subword_token_is_spacer", kOnlyForNoise},
    {"params.guided_alignment_weight", "it is only for guided alignment"},
    {"params.horovod", "several workers need no settings here"},
    {"params.loss_scale", "the loss scale adapts by itself"},
    {"params.param_init", "each kind of weight has its own way to be drawn"},
    {"params.max_margin_eta", "it is only for contrastive learning"},
    {"params.scheduled_sampling_k", "it is only for scheduled sampling"},
    {"params.tflite_output_size", "it is only for TensorFlow Lite"},
    {"train.bucket_width", kNoPadding},
    {"train.length_bucket_width", kNoPadding},
    {"train.pad_to_bucket_boundary", kNoPadding},
    {"train.num_threads", kMappedCorpus},
    {"train.prefetch_buffer_size", kMappedCorpus},
    {"train.sample_buffer_size", "each epoch always shuffles the whole corpus", "0"},
    {"train.save_checkpoints_secs", "checkpoints follow train.save_checkpoints_steps"},
    {"eval.eval_delay", "evaluations follow eval.steps"},
    {"eval.exporters", "exports follow eval.export_on_best"},
    {"eval.length_bucket_width", kNoPadding},
    {"infer.length_bucket_width", kNoPadding},
    {"score.length_bucket_width", kNoPadding},
    {"eval.bucket_width", kNoPadding},
    {"infer.bucket_width", kNoPadding},
    {"eval.num_threads", kNoQueue},
    {"infer.num_threads", kNoQueue},
    {"score.num_threads", kNoQueue},
    {"eval.prefetch_buffer_size", kNoQueue},
    {"infer.prefetch_buffer_size", kNoQueue},
    {"score.prefetch_buffer_size", kNoQueue},
};

constexpr const char* kNoAlignments = "attention can't be trained towards given alignments";
constexpr const char* kNoPretrained = "embeddings are learnt with the model; start from --checkpoint_path instead";
constexpr const char* kOnlyGlobalClipping =
    "use params.optimizer_params.global_clipnorm, which caps the whole gradient";
constexpr const char* kNoScheduledSampling = "scheduled sampling is for recurrent decoders";
constexpr const char* kOldDecay = "use params.decay_params";

const std::vector<RefusedKey> kRefusedKeys = {
    {"data.embedding", kNoPretrained},
    {"data.example_weights", "pairs have no weights of their own; weigh whole files with data.train_files_weights"},
    {"data.source_embedding", kNoPretrained},
    {"data.target_embedding", kNoPretrained},
    {"data.tagging_scheme", "nmt-train trains translation models, not taggers"},
    {"data.train_alignments", kNoAlignments},
    {"params.contrastive_learning", "there is no such loss; see params.consistency_weight", "false"},
    {"params.decay_rate", kOldDecay},
    {"params.decay_steps", kOldDecay},
    {"params.decoding_noise", "outputs get no noise; for varied back-translations, use params.sampling_topk"},
    {"params.freeze_variables", "use params.freeze_layers"},
    {"params.gradients_accum", "use train.effective_batch_size", "1"},
    {"params.guided_alignment_type", kNoAlignments},
    {"params.mask_loss_outliers", "which pairs it masks would depend on the memory; see data.filters", "false"},
    {"params.maximum_learning_rate", "lower params.learning_rate instead"},
    {"params.optimizer_params.amsgrad", "only the plain Adam exists", "false"},
    {"params.optimizer_params.clipnorm", kOnlyGlobalClipping},
    {"params.optimizer_params.clipvalue", kOnlyGlobalClipping},
    {"params.regularization", "its strength would depend on the memory; use params.optimizer_params.weight_decay"},
    {"params.scheduled_sampling_read_probability", kNoScheduledSampling, "1"},
    {"params.scheduled_sampling_type", kNoScheduledSampling, "constant"},
};

// The first version's names for an optimizer or a schedule, in lower case.
const std::map<std::string, std::string> kRenamedValues = {
    {"adamoptimizer", "Adam"}, {"lazyadamoptimizer", "LazyAdam"}, {"noam_decay_v2", "NoamDecay"}};

// Removes the key, and returns what it held.
// NOLINTNEXTLINE(performance-unnecessary-value-param): a node is a handle.
std::optional<YAML::Node> take_key(YAML::Node map, std::string_view dotted_key) {
  const size_t dot = dotted_key.find('.');
  const std::string key(dotted_key.substr(0, dot));
  if (!map.IsMap() || !std::as_const(map)[key]) return std::nullopt;
  if (dot != std::string_view::npos) return take_key(map[key], dotted_key.substr(dot + 1));
  std::optional<YAML::Node> value = YAML::Clone(map[key]);
  map.remove(key);
  return value;
}

// Returns false if the key already has a value.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
bool offer_key(YAML::Node map, std::string_view dotted_key, const YAML::Node& value) {
  if (map.IsScalar() || map.IsSequence()) return false;  // That section's reader refuses it.
  const size_t dot = dotted_key.find('.');
  YAML::Node child = map[std::string(dotted_key.substr(0, dot))];
  if (dot != std::string_view::npos) return offer_key(child, dotted_key.substr(dot + 1), value);
  if (child && !child.IsNull()) return false;
  child = YAML::Clone(value);
  return true;
}

bool has_value(const YAML::Node& node, const char* value) {
  if (value == nullptr) return false;
  const std::string text = ascii_lowercase(node.Scalar());
  return text == value || text == std::string(value) + ".0";
}

bool has_schedule(const YAML::Node& user, bool auto_config) {
  const YAML::Node params = user["params"];
  if (!params || !params.IsMap() || !params["decay_type"]) return auto_config;
  return !params["decay_type"].IsNull() && !has_value(params["decay_type"], "constant");
}

void rename_key(const YAML::Node& user, const RenamedKey& renamed, bool auto_config) {
  const auto value = take_key(user, renamed.theirs);
  if (!value || value->IsNull()) return;
  for (const std::string& ours : renamed.ours) {
    if (ours.starts_with("params.decay_params") && !has_schedule(user, auto_config)) {
      log::warning("{} would be {}, but without a params.decay_type the rate is constant, so it has no effect.",
                   renamed.theirs, ours);
    } else if (offer_key(user, ours, *value)) {
      log::warning("{} is read as {}, which is its name here.", renamed.theirs, ours);
    } else {
      log::warning("{} is overridden by {}, which is its name here. Remove it.", renamed.theirs, ours);
    }
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void rename_values(YAML::Node params) {
  for (const char* key : {"optimizer", "decay_type"}) {
    if (!params.IsMap() || !std::as_const(params)[key]) continue;
    const auto renamed = kRenamedValues.find(ascii_lowercase(params[key].Scalar()));
    if (renamed == kRenamedValues.end()) continue;
    log::warning("params.{} {} is read as {}, which is its name here.", key, params[key].Scalar(), renamed->second);
    params[key] = renamed->second;
  }
}

// It is OpenNMT-tf's default, which many files spell out.
void replace_saved_model(const YAML::Node& user) {
  const auto format = take_key(user, "eval.export_format");
  if (!format) return;
  if (!has_value(*format, "saved_model")) return static_cast<void>(offer_key(user, "eval.export_format", *format));
  log::warning("eval.export_format saved_model needs TensorFlow, so it is read as ctranslate2.");
}

// OpenNMT-tf adds the penalty to a batch's summed loss, so each token has only a few thousandths of it.
void drop_faint_regularization(const YAML::Node& user) {
  constexpr double kFaintScale = 1e-4;
  const auto penalty = take_key(user, "params.regularization");
  if (!penalty) return;
  const bool is_faint = penalty->IsMap() && (*penalty)["type"] && has_value((*penalty)["type"], "l2") &&
                        (*penalty)["scale"].as<double>(1) <= kFaintScale;
  if (!is_faint) return static_cast<void>(offer_key(user, "params.regularization", *penalty));
  log::info(
      "Note: params.regularization has no effect: OpenNMT-tf divides it by a batch's tokens, which leaves next to "
      "nothing. For a real one, set params.optimizer_params.weight_decay.");
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::vector<std::string> translate_foreign_keys(YAML::Node user, bool auto_config) {
  std::vector<std::string> faults;
  if (std::as_const(user)["params"]) rename_values(user["params"]);
  replace_saved_model(user);
  drop_faint_regularization(user);
  for (const RenamedKey& renamed : kRenamedKeys) rename_key(user, renamed, auto_config);
  for (const auto& [key, reason, refused_value] : kHarmlessKeys) {
    const auto value = take_key(user, key);
    if (!value) continue;
    if (has_value(*value, refused_value)) {
      faults.push_back(fmt::format("{}: {} is not supported: {}. Remove it.", key, refused_value, reason));
    } else {
      log::info("Note: {} has no effect: {}.", key, reason);
    }
  }
  for (const auto& [key, reason, harmless_value] : kRefusedKeys) {
    const auto value = take_key(user, key);
    if (!value) continue;
    if (!value->IsNull() && !has_value(*value, harmless_value)) {
      faults.push_back(fmt::format("{} is not supported: {}. Remove it.", key, reason));
    } else {
      log::info("Note: {} has no effect: that feature is always off.", key);
    }
  }
  return faults;
}

std::vector<std::string> foreign_keys() {
  std::vector<std::string> keys;
  std::ranges::transform(kRenamedKeys, std::back_inserter(keys), &RenamedKey::theirs);
  std::ranges::transform(kHarmlessKeys, std::back_inserter(keys), &HarmlessKey::key);
  std::ranges::transform(kRefusedKeys, std::back_inserter(keys), &RefusedKey::key);
  return keys;
}

}  // namespace nmt
