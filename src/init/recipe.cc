#include "init/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "autotune/options.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "batch/token_sample.h"
#include "spec/translate_options.h"

namespace nmt {
namespace {

// A shape, and what it asks of the corpus and the machine.
struct ModelSize {
  int64_t fewest_pairs;
  int64_t least_memory;  // For weights, gradients and optimizer, and a batch worth running.
  bool needs_gpu;        // Unless the user gives it the time.
  NewModel model;        // With the most dropout that it may need.
  int64_t epochs;        // That are worth training, at `fewest_pairs`.
};

constexpr std::array kModelSizes = {
    ModelSize{0, 0, false, {3, 128, 4, 256, 0.3, 4000}, 60},
    ModelSize{15'000, 0, false, {4, 128, 4, 256, 0.2, 8000}, 60},
    ModelSize{100'000, kGiB, false, {4, 192, 6, 768, 0.2, 12'000}, 40},
    ModelSize{15'000, kGiB, true, {4, 256, 4, 1024, 0.3, 8000}, 60},
    ModelSize{100'000, kGiB, false, {4, 256, 4, 1024, 0.2, 16'000}, 40},
    ModelSize{1'000'000, 3 * kGiB, true, {6, 384, 6, 1536, 0.1, 24'000}, 30},
    ModelSize{1'000'000, 3 * kGiB, true, {6, 512, 8, 2048, 0.1, 32'000}, 30},
    ModelSize{10'000'000, 9 * kGiB, true, {6, 1024, 16, 4096, 0.1, 32'000}, 12},
};

constexpr double kShareOfEpochsOnCpu = 0.3;
constexpr double kTokensForAWeight = 3;  // With fewer, a smaller model gets further in the same time.
constexpr double kFewestUpdates = 1500;
constexpr double kMostEpochs = 100;
constexpr double kEvaluationsInARun = 15;
constexpr double kMostUpdatesBetweenEvaluations = 5000;
constexpr double kMostTimeInEvaluations = 0.02;  // Of a run that the clock ends.
constexpr double kEvaluationOverTraining = 3;    // The time for a token, with a beam of 4.
constexpr double kRateFactorOfLora = 4;
constexpr int64_t kDrawnTokens = 512;
constexpr int64_t kLargeAlphabet = 1000;
constexpr int64_t kReservedPieces = 500;  // Bytes, special tokens, and some to spare.

bool suits(const ModelSize& size, const CorpusFacts& corpus, const Machine& machine) {
  return corpus.pairs >= size.fewest_pairs && machine.memory >= size.least_memory;
}

// Without the embeddings.
double weights_of(const NewModel& model) {
  return model.layers * model.units * (12.0 * model.units + 4.0 * model.feed_forward);
}

int64_t round_up(int64_t value, int64_t multiple) { return divide_rounding_up(value, multiple) * multiple; }

double tokens_in(int64_t pairs, const CorpusFacts& corpus) {
  return static_cast<double>(pairs) * std::max(corpus.source.mean_length, corpus.target.mean_length + 1);
}

double updates_in_an_epoch(const CorpusFacts& corpus, int64_t update_tokens) {
  return tokens_in(corpus.pairs, corpus) / static_cast<double>(update_tokens);
}

// By hints and matches, as a share of a pair's tokens.
double lengthening_of_sources(const CorpusFacts& corpus, const Recipe& recipe) {
  constexpr double kTokensOfHints = 9;
  return recipe.augmentation.terms * kTokensOfHints / tokens_in(1, corpus) +
         recipe.augmentation.matches * corpus.share_with_match;
}

double seconds_of_an_epoch(const CorpusFacts& corpus, const TrainingSpeed& speed, const Recipe& recipe) {
  constexpr double kShareOfTheSource = 0.4;  // In a pair's time.
  const double added = 1 + recipe.augmentation.join + (recipe.augmentation.typos + recipe.augmentation.numbers) / 5;
  const double longer = lengthening_of_sources(corpus, recipe);
  return added * (tokens_in(corpus.pairs, corpus) * speed.seconds_for_a_token * (1 + kShareOfTheSource * longer) +
                  updates_in_an_epoch(corpus, recipe.update_tokens) * speed.seconds_for_a_step * (1 + longer));
}

// What the time allows, or else all.
double epochs_in_time(const CorpusFacts& corpus, const TrainingSpeed& speed, const Recipe& recipe) {
  return std::min(static_cast<double>(recipe.epochs), recipe.max_seconds.value_or(INFINITY) *
                                                          (1 - kMostTimeInEvaluations) /
                                                          seconds_of_an_epoch(corpus, speed, recipe));
}

// Muon's updates have a fixed size for each weight, so their effect on a layer grows with its width. A short run needs
// larger steps to get as far.
double rate_for(int units, double updates) {
  const double haste = std::clamp(std::sqrt(8000 / updates), 1.0, 4.0);
  return std::round(1e5 * haste * 0.005 * 128 / units) / 1e5;
}

// Early gradients go stale quickly, and a short run has no others.
double momentum_for(double updates) { return updates <= 1000 ? 0.85 : updates <= 10'000 ? 0.9 : 0.95; }

// The square root lets the size and the number of updates grow alike.
int64_t update_for(double tokens_in_the_run) {
  return std::llround(std::clamp(std::exp2(std::round(std::log2(std::sqrt(tokens_in_the_run)))), 1024.0, 32768.0));
}

double most_dropout_for(double epochs) { return epochs <= 3 ? 0 : epochs <= 8 ? 0.1 : epochs <= 20 ? 0.15 : 1; }

// What depends on the text alone.
Recipe recipe_for_text(const CorpusFacts& corpus) {
  const int64_t longest = std::max(corpus.source.long_length, corpus.target.long_length);
  return {.longest_sentence = std::clamp<int64_t>(round_up(longest * 3 / 2, 50), 100, 500),
          .scores_tags = corpus.has_placeholders || !corpus.placeholder_kinds.empty(),
          .placeholders = corpus.placeholder_kinds,
          .matches_capitals = corpus.source.has_capitals};
}

// Typos are the commonest, since each teaches only one word.
AugmentationConfig augmentation_for(const CorpusFacts& corpus) {
  const double capitals = corpus.source.has_capitals ? 0.01 : 0;
  return {.uppercase = corpus.target.is_lowercased ? 0 : capitals,
          .titlecase = 2 * capitals,
          .lowercase = 2 * capitals,
          .typos = corpus.source.has_spaces ? 0.3 : 0,
          .join = 0.02,
          .punctuation = 0.03,
          .numbers = 0.15,
          .copy = 0.03};
}

// A model copies from a hint or a match only if both sides have one vocabulary. It learns less from a pair
// that has either, so the shares are the least that teach it to use them.
void add_hints_and_matches(const CorpusFacts& corpus, bool has_one_vocabulary, Recipe& recipe) {
  if (!has_one_vocabulary || !corpus.may_have_marks) return;
  recipe.augmentation.terms = 0.15;
  if (corpus.repeats_itself()) recipe.augmentation.matches = 0.4;
}

void space_evaluations(double wanted_epochs, double epoch_updates, Recipe& recipe) {
  const double epochs = std::min(wanted_epochs, kMostUpdatesBetweenEvaluations / epoch_updates);
  recipe.epochs_between_evaluations =
      epochs >= 0.5 ? std::max(1.0, std::floor(epochs)) : std::exp2(std::floor(std::log2(epochs)));
}

int64_t warmup_for(double updates, int64_t most) { return std::clamp<int64_t>(std::llround(updates / 10), 1, most); }

// Languages in different scripts share almost no subwords.
void size_vocabularies(const CorpusFacts& corpus, NewModel& model) {
  const auto with_room = [](int64_t size, int64_t alphabet) {
    return std::max(size, round_up(2 * alphabet + kReservedPieces, 1000));
  };
  const int64_t size = model.source_vocabulary;
  model.covers_all_characters =
      corpus.pairs < 100'000 && corpus.source.alphabet + corpus.target.alphabet < kLargeAlphabet;
  if (corpus.source.script == corpus.target.script || corpus.is_multilingual || corpus.needs_one_vocabulary ||
      corpus.repeats_itself()) {
    model.source_vocabulary = with_room(size, corpus.source.alphabet + corpus.target.alphabet);
  } else {
    model.source_vocabulary = with_room(size * 3 / 4, corpus.source.alphabet);
    model.normalizes_source = true;
    model.target_vocabulary = with_room(size * 3 / 4, corpus.target.alphabet);
  }
}

// What depends on how long the run is. Larger updates go with larger models, which need a longer warm-up.
void size_run(const CorpusFacts& corpus, const ModelSize& size, double epochs, Recipe& recipe) {
  recipe.update_tokens = update_for(epochs * tokens_in(corpus.pairs, corpus));
  const double epoch_updates = updates_in_an_epoch(corpus, recipe.update_tokens);
  recipe.warmup_steps = warmup_for(epochs * epoch_updates, std::max<int64_t>(100, recipe.update_tokens / 2048 * 100));
  recipe.learning_rate = rate_for(size.model.units, epochs * epoch_updates);
  recipe.momentum = momentum_for(epochs * epoch_updates);
  if (auto& model = recipe.model) {
    model->dropout = std::min(size.model.dropout, most_dropout_for(epochs));
    choose_sample(model->vocabulary().target, recipe);
  }
  space_evaluations(epochs / kEvaluationsInARun, epoch_updates, recipe);
}

Recipe recipe_of_size(const CorpusFacts& corpus, const ModelSize& size, double share_of_epochs) {
  Recipe recipe = recipe_for_text(corpus);
  size_vocabularies(corpus, recipe.model.emplace(size.model));
  recipe.augmentation = augmentation_for(corpus);
  add_hints_and_matches(corpus, recipe.model->target_vocabulary == 0, recipe);
  recipe.decay_fraction = 0.7;
  // Four times the text is read half as often.
  const double surplus = static_cast<double>(corpus.pairs) / std::max(15'000.0, static_cast<double>(size.fewest_pairs));
  const double epochs = share_of_epochs * static_cast<double>(size.epochs) / std::sqrt(std::max(1.0, surplus));
  const double fewest = kFewestUpdates / updates_in_an_epoch(corpus, update_for(0));
  recipe.epochs = std::llround(std::clamp(std::max(epochs, fewest), 1.0, kMostEpochs));
  size_run(corpus, size, static_cast<double>(recipe.epochs), recipe);
  return recipe;
}

}  // namespace

Recipe recipe_from_nothing(const CorpusFacts& corpus, const Machine& machine) {
  const ModelSize& size = *std::find_if(kModelSizes.rbegin(), kModelSizes.rend(), [&](const ModelSize& each) {
    return suits(each, corpus, machine) && (machine.has_gpu || !each.needs_gpu);
  });
  return recipe_of_size(corpus, size, machine.has_gpu ? 1 : kShareOfEpochsOnCpu);
}

Recipe recipe_for_time(const CorpusFacts& corpus, const Machine& machine, double seconds,
                       const SpeedFunction& speed_of) {
  std::optional<Recipe> chosen;
  for (const ModelSize& size : kModelSizes) {
    if (!suits(size, corpus, machine)) continue;
    Recipe recipe = recipe_of_size(corpus, size, 1);
    recipe.max_seconds = seconds;
    const std::optional<TrainingSpeed> speed = speed_of(recipe);
    if (!speed) break;
    const double epochs = epochs_in_time(corpus, *speed, recipe);
    const bool has_enough_time = epochs == static_cast<double>(recipe.epochs) ||
                                 epochs * tokens_in(corpus.pairs, corpus) >= kTokensForAWeight * weights_of(size.model);
    if (chosen && !has_enough_time) break;
    size_run(corpus, size, epochs, recipe);
    plan_time(corpus, *speed, recipe);
    chosen = recipe;
  }
  if (!chosen)
    throw UserError("not even the smallest model fits in the {} that are free. Close other programs, and try again.",
                    format_bytes(machine.memory));
  return *chosen;
}

// As configs/fine-tune.yml, but a large memory is read less often.
Recipe recipe_to_fine_tune(const CorpusFacts& corpus, const ModelUsage& model, bool has_new_script,
                           bool has_one_vocabulary) {
  Recipe recipe = recipe_for_text(corpus);
  add_hints_and_matches(corpus, has_one_vocabulary, recipe);
  recipe.learning_rate = 0.0003;
  recipe.length_penalty = 0.6;
  recipe.update_tokens = corpus.pairs < 100'000 ? 1024 : 8192;
  recipe.epochs = corpus.pairs < 100'000 ? 10 : 3;
  const FamilyTraits* family = model.origin.traits();
  const bool is_published = family != nullptr;
  if (is_published) {
    recipe.learning_rate = has_new_script ? 2 * family->learning_rate : family->learning_rate;
    recipe.most_haste = has_new_script ? 1 : family->most_haste;
    recipe.decay_fraction = 0.9;
    recipe.label_smoothing = family->label_smoothing;
    recipe.length_penalty = 1;
    recipe.update_tokens = corpus.pairs < 1'000'000 ? 2048 : 8192;
    recipe.epochs = has_new_script ? 10 : corpus.pairs < 100'000 ? 5 : 2;
  }
  const double epoch_updates = updates_in_an_epoch(corpus, recipe.update_tokens);
  const auto epochs = static_cast<double>(recipe.epochs);
  recipe.warmup_steps = is_published ? warmup_for(epochs * epoch_updates, family->most_warmup_steps)
                                     : std::clamp<int64_t>(std::llround(epoch_updates), 1, 30);
  space_evaluations(epochs / kEvaluationsInARun, epoch_updates, recipe);
  return recipe;
}

void hasten_fine_tuning(const CorpusFacts& corpus, const TrainingSpeed& speed, Recipe& recipe) {
  constexpr double kUpdatesWithoutHaste = 250;
  const double epochs = epochs_in_time(corpus, speed, recipe);
  if (epochs > 1) return;
  recipe.keeps_dropout = false;
  if (recipe.method.has_lora) return;
  const double updates = epochs * updates_in_an_epoch(corpus, recipe.update_tokens);
  const double haste = std::clamp(std::sqrt(kUpdatesWithoutHaste / updates), 1.0, recipe.most_haste);
  recipe.learning_rate = std::round(1e5 * haste * recipe.learning_rate) / 1e5;
}

void choose_sample(int64_t target_vocabulary, Recipe& recipe) {
  const int64_t scored = mean_scored_tokens(target_vocabulary, kDrawnTokens, recipe.update_tokens);
  recipe.drawn_tokens = 2 * scored <= target_vocabulary ? kDrawnTokens : 0;
}

void plan_time(const CorpusFacts& corpus, const TrainingSpeed& speed, Recipe& recipe) {
  const double evaluation =
      kEvaluationOverTraining * tokens_in(corpus.validation_pairs, corpus) * speed.seconds_for_a_token;
  const double choosing = recipe.length_penalty ? 0 : std::ssize(kLengthPenaltiesTried) * evaluation;
  const double epochs = epochs_in_time(corpus, speed, recipe);
  if (recipe.max_seconds && epochs < static_cast<double>(recipe.epochs)) {
    const double epoch_updates = updates_in_an_epoch(corpus, recipe.update_tokens);
    const double evaluations =
        std::clamp(kMostTimeInEvaluations * *recipe.max_seconds / evaluation, 1.0, kEvaluationsInARun);
    recipe.warmup_steps = warmup_for(epochs * epoch_updates, recipe.warmup_steps);
    space_evaluations(epochs / evaluations, epoch_updates, recipe);
    recipe.expected_seconds = *recipe.max_seconds + evaluation + choosing;
  } else {
    const double whole =
        epochs * (seconds_of_an_epoch(corpus, speed, recipe) + evaluation / recipe.epochs_between_evaluations);
    recipe.expected_seconds = std::min(whole, recipe.max_seconds.value_or(INFINITY) + evaluation) + choosing;
  }
}

void choose_method(std::vector<MethodFit> fits, const Machine& machine, Recipe& recipe) {
  std::ranges::stable_sort(
      fits, {}, [](const MethodFit& fit) { return std::pair{fit.method->has_lora, fit.offload != Offload::kNone}; });
  const auto found = std::ranges::find_if(fits, [](const MethodFit& fit) { return fit.tokens >= kTokensWorthRunning; });
  const MethodFit& chosen = found != fits.end() ? *found : fits.back();
  recipe.method = *chosen.method;
  if (recipe.method.has_lora) recipe.learning_rate *= kRateFactorOfLora;
  if (!recipe.method.settings().empty()) {
    log::info("Method:      {}{}. It gives up {}", recipe.method.name,
              &chosen == fits.data() ? ""
                                     : fmt::format(", since {} training needs over {}", fits.front().method->name,
                                                   format_bytes(fits.front().least_bytes)),
              recipe.method.gives_up);
  }
  if (chosen.tokens > 0 && chosen.offload != Offload::kNone) {
    log::info("Offloading:  {}. {}", describe_offload(chosen.offload, chosen.host_bytes), chosen.cost.describe());
  }
  if (chosen.tokens > 0) return;
  log::warning("even so, this model needs {}, and there is only {}. Use update_vocab --trim, or a smaller model.",
               format_bytes(chosen.least_bytes), format_bytes(machine.memory));
}

}  // namespace nmt
