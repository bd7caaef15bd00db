#include "base/log.h"
#include "config/readers.h"

namespace nmt {
namespace {

OptimizerConfig read_optimizer(Section& params) {
  const std::vector<std::string> names = {"Adam", "LazyAdam", "AdamW", "Muon"};
  const std::string& name = names[params.choice("optimizer", 0, names)];
  if (name == "LazyAdam")
    log::info("Note: LazyAdam runs as Adam, which also updates the embeddings that a batch doesn't use.");
  OptimizerConfig config{.muon = name == "Muon", .weight_decay = name == "AdamW" ? 0.004 : 0};  // Keras's default.
  Section options = params.section("optimizer_params");
  if (config.muon) options.read("momentum", config.momentum, kProbability);
  options.read("weight_decay", config.weight_decay, {0, 10});
  options.read("beta_1", config.beta_1, kProbability);
  options.read("beta_2", config.beta_2, kProbability);
  options.read("epsilon", config.epsilon, {1e-30, 1});
  options.read("global_clipnorm", config.global_clipnorm, kPositive);
  options.refuse_unknown_keys();
  return config;
}

ScheduleConfig read_schedule(Section& params) {
  ScheduleConfig schedule;
  params.read("learning_rate", schedule.learning_rate, kNonNegative);
  params.read("minimum_learning_rate", schedule.minimum_learning_rate, kNonNegative);
  params.read("start_decay_steps", schedule.start_decay_steps, kNonNegative);
  params.read("decay_step_duration", schedule.decay_step_duration, kPositive);
  params.read_choice("decay_type", schedule.decay_type,
                     {"Constant", "NoamDecay", "InvSqrtDecay", "RsqrtDecay", "WarmupHoldDecay"});
  Section decay = params.section("decay_params");
  if (schedule.decay_type == DecayType::kWarmupHoldDecay) {
    decay.read("warmup_steps", schedule.warmup, kNonNegative);
    decay.read("decay_fraction", schedule.decay_fraction, {kPositive.low, 1});
  } else if (schedule.decay_type != DecayType::kConstant) {
    decay.read("warmup_steps", schedule.warmup, kPositive);
  }
  if (schedule.decay_type == DecayType::kNoam) decay.read("model_dim", schedule.model_dim, kPositive);
  if (schedule.decay_type == DecayType::kInvSqrt) {
    decay.read("initial_learning_rate", schedule.initial_learning_rate, kNonNegative);
  }
  decay.refuse_unknown_keys();
  const bool needs_warmup =
      schedule.decay_type != DecayType::kConstant && schedule.decay_type != DecayType::kWarmupHoldDecay;
  if (needs_warmup && !decay.has("warmup_steps"))
    decay.refuse("warmup_steps", "the length of the warm-up, such as 4000");
  return schedule;
}

DecodingConfig read_decoding(Section& params) {
  DecodingConfig decoding;
  params.read("beam_width", decoding.beam_width, {1, 1000});
  decoding.chooses_length_penalty = params.raw("length_penalty").Scalar() == "auto";
  if (decoding.chooses_length_penalty) {
    decoding.length_penalty = 1;
    params.show_in_force("length_penalty", "auto");
  } else {
    params.read("length_penalty", decoding.length_penalty, {0, 10});
  }
  params.read("coverage_penalty", decoding.coverage_penalty, {0, 10});
  params.read("replace_unknown_target", decoding.replace_unknown_target);
  params.read("maximum_decoding_length", decoding.maximum_decoding_length, {1, 100'000});
  params.read("minimum_decoding_length", decoding.minimum_decoding_length, {0, decoding.maximum_decoding_length});
  if (decoding.maximum_decoding_length > kLongestSequence) {
    log::info("Note: params.maximum_decoding_length is cut to {}, the limit for a translation.", kLongestSequence);
    decoding.maximum_decoding_length = kLongestSequence;
    decoding.minimum_decoding_length = std::min(decoding.minimum_decoding_length, kLongestSequence);
  }
  params.read("sampling_topp", decoding.sampling_topp, {kPositive.low, 1});
  if (decoding.sampling_topp < 1) decoding.sampling_topk = 0;
  params.read("sampling_topk", decoding.sampling_topk, {0, kMaxVocabularySize});
  params.read("sampling_temperature", decoding.sampling_temperature, {1e-3, 1e3});
  if (decoding.samples() && decoding.beam_width > 1)
    params.refuse("beam_width", "1 when params.sampling_topk is not 1, or params.sampling_topp is set");
  if (!decoding.samples() && decoding.sampling_topp < 1)
    params.refuse("sampling_topk", "0, or above 1, with params.sampling_topp");
  if (decoding.coverage_penalty > 0 && decoding.beam_width == 1)
    log::info("Note: params.coverage_penalty has no effect while params.beam_width is 1.");
  if (!decoding.samples() && decoding.sampling_temperature != 1)
    log::info("Note: params.sampling_temperature has no effect while params.sampling_topk is 1.");
  return decoding;
}

}  // namespace

ParamsConfig read_params_section(Section params, std::vector<std::string>& freeze_layers) {
  ParamsConfig config{
      .optimizer = read_optimizer(params), .schedule = read_schedule(params), .decoding = read_decoding(params)};
  params.read("label_smoothing", config.label_smoothing, kProbability);
  params.read("freeze_layers", freeze_layers);
  params.read("consistency_weight", config.consistency_weight, {0, 100});
  params.refuse_unknown_keys();
  return config;
}

}  // namespace nmt
