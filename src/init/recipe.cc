#include "init/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/units.h"

namespace nmt {
namespace {

struct SizeClass {
  int64_t fewest_pairs;
  int64_t least_memory;  // For weights, gradients and optimizer, and a batch worth running.
  bool needs_gpu;
  NewModel model;
  double learning_rate;
  int64_t update_tokens;
  int64_t warmup_steps;
  int64_t epochs;  // On a GPU, at `fewest_pairs`.
};

// Only the second row is measured, on Multi30k. The others have the usual shapes, and rates that fall with width.
constexpr std::array kSizeClasses = {
    SizeClass{0, 0, false, {3, 128, 4, 256, 0.3, 4000}, 0.005, 1024, 100, 60},
    SizeClass{15'000, 0, false, {4, 128, 4, 256, 0.3, 8000}, 0.005, 2048, 100, 60},
    SizeClass{100'000, kGiB, false, {4, 256, 4, 1024, 0.2, 16'000}, 0.003, 8192, 400, 40},
    SizeClass{1'000'000, 3 * kGiB, true, {6, 512, 8, 2048, 0.1, 32'000}, 0.001, 25'000, 2000, 30},
    SizeClass{10'000'000, 9 * kGiB, true, {6, 1024, 16, 4096, 0.1, 32'000}, 0.0007, 25'000, 4000, 12},
};

struct FamilyRecipe {
  std::string_view model_type;
  double learning_rate;
  double label_smoothing;
  int64_t warmup_steps;  // At most.
};

// Only T5's is measured. NLLB's follows SIL's silnlp, and Marian's is in the range that its users report.
constexpr std::array kFamilyRecipes = {FamilyRecipe{"t5", 0.0005, 0, 10}, FamilyRecipe{"m2m_100", 0.0002, 0.2, 1000},
                                       FamilyRecipe{"marian", 0.00005, 0.1, 100}};

constexpr double kShareOfEpochsOnCpu = 0.3;
constexpr double kDropoutOfShortRuns = 0.15;
constexpr double kFewestUpdates = 1500;
constexpr double kMostEpochs = 100;
constexpr double kEvaluationsInARun = 15;
constexpr double kMostUpdatesBetweenEvaluations = 5000;
constexpr int64_t kTokensWorthRunning = 512;
constexpr double kRateFactorOfLora = 4;
constexpr int64_t kLargeAlphabet = 1000;
constexpr int64_t kReservedPieces = 500;  // Bytes, special tokens, and some to spare.

const SizeClass& class_for(int64_t pairs, const Machine& machine) {
  return *std::find_if(kSizeClasses.rbegin(), kSizeClasses.rend(), [&](const SizeClass& size) {
    return pairs >= size.fewest_pairs && machine.memory >= size.least_memory && (machine.has_gpu || !size.needs_gpu);
  });
}

int64_t round_up(int64_t value, int64_t multiple) { return divide_rounding_up(value, multiple) * multiple; }

double updates_in_an_epoch(const CorpusFacts& corpus, int64_t update_tokens) {
  return static_cast<double>(corpus.pairs) * std::max(corpus.source.mean_length, corpus.target.mean_length + 1) /
         static_cast<double>(update_tokens);
}

// What depends on the text alone.
Recipe recipe_for_text(const CorpusFacts& corpus) {
  const int64_t longest = std::max(corpus.source.long_length, corpus.target.long_length);
  Recipe recipe{.longest_sentence = std::clamp<int64_t>(round_up(longest * 3 / 2, 50), 100, 500),
                .scores_tags = corpus.has_placeholders || !corpus.placeholder_kinds.empty(),
                .placeholders = corpus.placeholder_kinds,
                .matches_capitals = corpus.source.has_capitals};
  if (!corpus.target.has_spaces)
    recipe.bleu_tokenizer = corpus.target.script == "Han" ? BleuTokenizer::kZh : BleuTokenizer::kChar;
  return recipe;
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

void space_evaluations(double epoch_updates, Recipe& recipe) {
  const double epochs =
      std::min(static_cast<double>(recipe.epochs) / kEvaluationsInARun, kMostUpdatesBetweenEvaluations / epoch_updates);
  recipe.epochs_between_evaluations =
      epochs >= 0.5 ? std::max(1.0, std::floor(epochs)) : std::exp2(std::floor(std::log2(epochs)));
}

// Languages in different scripts share almost no subwords.
void size_vocabularies(const CorpusFacts& corpus, NewModel& model) {
  const auto with_room = [](int64_t size, int64_t alphabet) {
    return std::max(size, round_up(2 * alphabet + kReservedPieces, 1000));
  };
  const int64_t size = model.source_vocabulary;
  model.covers_all_characters =
      corpus.pairs < 100'000 && corpus.source.alphabet + corpus.target.alphabet < kLargeAlphabet;
  if (corpus.source.script == corpus.target.script || corpus.is_multilingual) {
    model.source_vocabulary = with_room(size, corpus.source.alphabet + corpus.target.alphabet);
  } else {
    model.source_vocabulary = with_room(size * 3 / 4, corpus.source.alphabet);
    model.normalizes_source = true;
    model.target_vocabulary = with_room(size * 3 / 4, corpus.target.alphabet);
  }
}

}  // namespace

Recipe recipe_from_nothing(const CorpusFacts& corpus, const Machine& machine) {
  const SizeClass& size = class_for(corpus.pairs, machine);
  Recipe recipe = recipe_for_text(corpus);
  NewModel& model = recipe.model.emplace(size.model);
  size_vocabularies(corpus, model);
  recipe.augmentation = augmentation_for(corpus);
  recipe.learning_rate = size.learning_rate;
  recipe.decay_fraction = 0.7;
  recipe.update_tokens = size.update_tokens;
  // Four times the text is read half as often.
  const double surplus = static_cast<double>(corpus.pairs) / std::max(15'000.0, static_cast<double>(size.fewest_pairs));
  const double epoch_updates = updates_in_an_epoch(corpus, size.update_tokens);
  const double epochs = static_cast<double>(size.epochs) / std::sqrt(std::max(1.0, surplus)) *
                        (machine.has_gpu ? 1 : kShareOfEpochsOnCpu);
  recipe.epochs = std::llround(std::clamp(std::max(epochs, kFewestUpdates / epoch_updates), 1.0, kMostEpochs));
  if (recipe.epochs <= 20) model.dropout = std::min(model.dropout, kDropoutOfShortRuns);
  recipe.warmup_steps =
      std::clamp<int64_t>(std::llround(static_cast<double>(recipe.epochs) * epoch_updates / 10), 1, size.warmup_steps);
  space_evaluations(epoch_updates, recipe);
  return recipe;
}

// As configs/fine-tune.yml, but a large memory is read less often.
Recipe recipe_to_fine_tune(const CorpusFacts& corpus, const ModelUsage& model, bool has_new_script) {
  Recipe recipe = recipe_for_text(corpus);
  recipe.learning_rate = 0.0003;
  recipe.length_penalty = 0.6;
  recipe.update_tokens = corpus.pairs < 100'000 ? 1024 : 8192;
  recipe.epochs = corpus.pairs < 100'000 ? 10 : 3;
  const auto* family = std::ranges::find(kFamilyRecipes, model.origin.is_t5() ? "t5" : model.origin.model_type,
                                         &FamilyRecipe::model_type);
  const bool is_published = family != kFamilyRecipes.end();
  if (is_published) {
    recipe.learning_rate = has_new_script ? 2 * family->learning_rate : family->learning_rate;
    recipe.decay_fraction = 0.9;
    recipe.label_smoothing = family->label_smoothing;
    recipe.length_penalty = 1;
    recipe.update_tokens = corpus.pairs < 1'000'000 ? 2048 : 8192;
    recipe.epochs = has_new_script ? 10 : corpus.pairs < 100'000 ? 5 : 2;
  }
  const double epoch_updates = updates_in_an_epoch(corpus, recipe.update_tokens);
  recipe.warmup_steps = is_published
                            ? std::clamp<int64_t>(std::llround(static_cast<double>(recipe.epochs) * epoch_updates / 10),
                                                  1, family->warmup_steps)
                            : std::clamp<int64_t>(std::llround(epoch_updates), 1, 30);
  space_evaluations(epoch_updates, recipe);
  return recipe;
}

void choose_method(const std::vector<MethodFit>& fits, const Machine& machine, Recipe& recipe) {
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
  if (chosen.tokens > 0) return;
  log::warning("even so, this model needs {}, and there is only {}. Use update_vocab --trim, or a smaller model.",
               format_bytes(chosen.least_bytes), format_bytes(machine.memory));
}

}  // namespace nmt
