#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "checkpoint/model_usage.h"
#include "data/options.h"
#include "init/text_survey.h"
#include "optim/methods.h"
#include "optim/offload.h"
#include "scoring/options.h"

namespace nmt {

// What a model would be trained on.
struct Machine {
  std::string name;
  bool has_gpu = false;
  int64_t memory = 0;  // For tensors.
};

struct CorpusFacts {
  int64_t pairs = 0;
  TextSurvey source;
  TextSurvey target;
  bool has_placeholders = false;  // Written ｟like_this｠.
  std::vector<std::string> placeholder_kinds;
  bool is_multilingual = false;
  int64_t validation_pairs = 0;
  bool needs_one_vocabulary = false;  // Whatever its scripts.
  double share_with_match = 0;        // Of the sources, among the others.
  double share_with_good_match = 0;
  bool may_have_marks = true;  // For hints and matches. Only nmt-train can use those.

  bool repeats_itself() const { return may_have_marks && share_with_good_match >= 0.15; }
};

// For a model that starts from nothing.
struct NewModel {
  int layers = 0;
  int units = 0;
  int heads = 0;
  int feed_forward = 0;
  double dropout = 0;
  int64_t source_vocabulary = 0;
  int64_t target_vocabulary = 0;  // 0: one vocabulary serves both.
  bool covers_all_characters = true;
  bool normalizes_source = false;  // Only subwords of its own can.

  VocabularySizes vocabulary() const {
    return {source_vocabulary, target_vocabulary > 0 ? target_vocabulary : source_vocabulary};
  }
};

// The settings that `init` chooses.
struct Recipe {
  std::optional<NewModel> model;  // Absent for fine-tuning.
  double learning_rate = 0;
  double most_haste = 1;      // How far a short run may raise the rate of fine-tuning.
  bool keeps_dropout = true;  // That of the model that is fine-tuned.
  double momentum = 0;        // Muon's, for a new model.
  std::optional<double> decay_fraction;
  double label_smoothing = 0.1;
  int64_t drawn_tokens = 0;              // For a sampled softmax.
  std::optional<double> length_penalty;  // Absent: chosen when training ends.
  int64_t update_tokens = 0;
  int64_t warmup_steps = 0;
  int64_t epochs = 0;  // At most.
  std::optional<double> max_seconds;
  std::optional<double> expected_seconds;
  double epochs_between_evaluations = 1;
  int64_t longest_sentence = 0;
  bool scores_tags = false;
  std::vector<std::string> placeholders;
  AugmentationConfig augmentation;
  bool matches_capitals = false;
  Method method = all_methods().front();
};

struct MethodFit {
  const Method* method;
  int64_t least_bytes = 0;  // For the longest pair alone.
  int64_t tokens = 0;       // In a micro-batch.
  Offload offload = Offload::kNone;
  int64_t host_bytes = 0;
  OffloadCost cost;
};

// Of one model on one machine. A pair counts with the tokens of its longer side.
struct TrainingSpeed {
  double seconds_for_a_token = 0;
  double seconds_for_a_step = 0;  // Of the optimizer.
};

// Nothing if the model doesn't fit.
using SpeedFunction = std::function<std::optional<TrainingSpeed>(const Recipe&)>;

Recipe recipe_from_nothing(const CorpusFacts& corpus, const Machine& machine);

// Takes the largest model that suits the corpus and can be trained well in that time.
Recipe recipe_for_time(const CorpusFacts& corpus, const Machine& machine, double seconds,
                       const SpeedFunction& speed_of);

Recipe recipe_to_fine_tune(const CorpusFacts& corpus, const ModelUsage& model = {}, bool has_new_script = false,
                           bool has_one_vocabulary = false);

// A run that the clock ends within an epoch can't overfit, so it gets no dropout, and perhaps a higher rate.
void hasten_fine_tuning(const CorpusFacts& corpus, const TrainingSpeed& speed, Recipe& recipe);

// Samples the output layer where that leaves out much of it.
void choose_sample(int64_t target_vocabulary, Recipe& recipe);

// Sets the expected time. If `max_seconds` cuts the run short, the warm-up and the evaluations follow.
void plan_time(const CorpusFacts& corpus, const TrainingSpeed& speed, Recipe& recipe);

// Takes the first that leaves room for a micro-batch worth running, and says what that gives up. Full training on the
// device comes before full training with offloading, and that before LoRA.
void choose_method(std::vector<MethodFit> fits, const Machine& machine, Recipe& recipe);

}  // namespace nmt
