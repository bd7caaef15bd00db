#include "base/log.h"
#include "batch/token_sample.h"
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

ScheduleConfig read_schedule(Section& params, bool trains) {
  ScheduleConfig schedule;
  params.read("learning_rate", schedule.learning_rate, kNonNegative);
  params.read("minimum_learning_rate", schedule.minimum_learning_rate, kNonNegative);
  params.read("start_decay_steps", schedule.start_decay_steps, kNonNegative);
  params.read("decay_step_duration", schedule.decay_step_duration, kPositive);
  params.read_choice("decay_type", schedule.decay_type,
                     {"Constant", "NoamDecay", "InvSqrtDecay", "RsqrtDecay", "WarmupHoldDecay", "CosineAnnealing"});
  Section decay = params.section("decay_params");
  if (schedule.decay_type == DecayType::kWarmupHoldDecay) {
    decay.read("warmup_steps", schedule.warmup, kNonNegative);
    decay.read("decay_fraction", schedule.decay_fraction, {kPositive.low, 1});
  } else if (schedule.decay_type == DecayType::kCosine) {
    decay.read("warmup_steps", schedule.warmup, kNonNegative);
    if (!decay.raw("eta_max").IsNull()) decay.read("eta_max", schedule.learning_rate, kNonNegative);
    decay.read("eta_min", schedule.lowest_rate, kNonNegative);
    decay.read("max_step", schedule.step_of_lowest, kPositive);
  } else if (schedule.decay_type != DecayType::kConstant) {
    decay.read("warmup_steps", schedule.warmup, kPositive);
  }
  if (schedule.decay_type == DecayType::kNoam) decay.read("model_dim", schedule.model_dim, kPositive);
  if (schedule.decay_type == DecayType::kInvSqrt) {
    decay.read("initial_learning_rate", schedule.initial_learning_rate, kNonNegative);
  }
  if (const YAML::Node given = params.raw("decay_params");
      trains && !params.has("decay_type") && given.IsMap() && given.size() > 0)
    throw UserError("{} has no schedule. Set params.decay_type, or add --auto_config for NoamDecay.",
                    decay.path_of(given.begin()->first.Scalar()));
  if (trains || params.has("decay_type")) decay.refuse_unknown_keys();
  const bool needs_warmup = schedule.decay_type != DecayType::kConstant &&
                            schedule.decay_type != DecayType::kWarmupHoldDecay &&
                            schedule.decay_type != DecayType::kCosine;
  if (needs_warmup && !decay.has("warmup_steps"))
    decay.refuse("warmup_steps", "the length of the warm-up, such as 4000");
  return schedule;
}

}  // namespace

ParamsConfig read_params_section(Section params, std::vector<std::string>& freeze_layers, bool trains) {
  ParamsConfig config{.optimizer = read_optimizer(params), .schedule = read_schedule(params, trains)};
  params.read("label_smoothing", config.label_smoothing, kProbability);
  params.read("freeze_layers", freeze_layers);
  params.read("consistency_weight", config.consistency_weight, {0, 100});
  params.read("sampled_softmax", config.sampled_softmax, {0, kMostDrawnTokens});
  config.optimizer.uses_few_rows = config.sampled_softmax > 0;
  params.refuse_unknown_keys();
  return config;
}

}  // namespace nmt
