#include "config/unsupported_keys.h"

#include <fmt/format.h>

#include <map>
#include <set>

namespace nmt {

std::optional<std::string> why_unsupported(const std::string& dotted_key) {
  static const std::map<std::string, std::string> kAlternatives = {
      {"data.source_tokenization", "data.subwords, or tokenize the files beforehand"},
      {"data.target_tokenization", "data.subwords, or tokenize the files beforehand"},
      {"eval.external_evaluators", "eval.scorers"},
      {"params.clip_gradients", "params.optimizer_params.global_clipnorm"},
      {"params.dropout", "model.dropout, model.attention_dropout and model.ffn_dropout"},
      {"params.num_hypotheses", "infer.n_best"},
      {"params.optimizer_params.clipnorm", "params.optimizer_params.global_clipnorm"},
      {"params.optimizer_params.clipvalue", "params.optimizer_params.global_clipnorm"},
      {"train.report_every", "train.save_summary_steps"},
      {"train.save_checkpoint_steps", "train.save_checkpoints_steps"},
      {"train.seed", "--seed"},

      {"train.train_steps", "train.max_step"},
      {"train.valid_steps", "eval.steps"},
      {"train.warmup_steps", "params.decay_params.warmup_steps"},
  };
  static const std::set<std::string> kNotBuilt = {
      "data.export_vocabulary_assets",
      "data.source_embedding",
      "data.target_embedding",
      "data.target_sequence_controls",
      "data.train_alignments",

      "data.example_weights",
      "eval.export_format",
      "eval.export_on_best",
      "eval.max_exports_to_keep",
      "infer.with_alignments",
      "model.maximum_relative_position",
      "params.average_loss_in_time",
      "params.contrastive_learning",
      "params.coverage_penalty",
      "params.decoding_noise",
      "params.decoding_subword_token",
      "params.decoding_subword_token_is_spacer",
      "params.guided_alignment_type",
      "params.guided_alignment_weight",
      "params.mask_loss_outliers",
      "params.max_margin_eta",

      "params.regularization",
      "params.replace_unknown_target",
      "params.sampling_temperature",
      "params.sampling_topk",
      "params.scheduled_sampling_k",
      "params.scheduled_sampling_read_probability",
      "params.scheduled_sampling_type",
      "score",
      "train.average_last_checkpoints",

      "train.pad_to_bucket_boundary",
      "train.prefetch_buffer_size",
      "train.sample_buffer_size",
  };
  if (const auto alternative = kAlternatives.find(dotted_key); alternative != kAlternatives.end()) {
    return fmt::format("is not supported. Use {}.", alternative->second);
  }
  if (kNotBuilt.contains(dotted_key)) return "is not supported by this version of nmt-train. Remove it.";
  return std::nullopt;
}

}  // namespace nmt
