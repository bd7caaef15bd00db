#pragma once

#include <deque>

#include "checkpoint/model_description.h"
#include "decode/oom_retry.h"
#include "lexicon/shortlist.h"
#include "model/ensemble.h"
#include "model/transformer.h"
#include "runtime/device.h"
#include "segments/assessment.h"
#include "translate/client_words.h"
#include "translate/input_check.h"
#include "translate/line_alignment.h"

namespace nmt {

// As the user wrote it. Only scoring reads the target.
struct Example {
  int64_t line = 0;  // From 1. It names the example in errors, and keys its random draws.
  std::string source;
  std::string target;
  std::string context;  // A PO message's, for the memory.
};

struct Translation {
  std::string text;
  double log_probability = 0;
  LineAlignment alignment;  // If it is wanted.
};

struct TranslatedLine {
  std::vector<Translation> best;  // First. A blank line's are blank.
  Notices notices;
  int64_t exact_matches = 0;  // Of its sentences, in the memory.
  int64_t close_matches = 0;
  bool is_all_from_memory = false;
  Assessment assessment;  // Of the first, if it is wanted.

  LineAnswer answer() const;
};

struct ScoredPair {
  TokenIds labels;  // With the prefix and the end token.
  std::vector<float> losses;
  double loss = 0;
  LineAlignment alignment;
  Notices notices;
};

// How the work of one call is cut. It never changes a result.
struct Batching {
  BatchLimit limit;
  SplitListener on_split;
  std::function<void(double share)> on_progress;  // Optional. It is told how much of a call's searching is done.
};

struct LoadOptions {
  at::ScalarType type = at::kFloat;
  NumberFormat rounding = NumberFormat::kFloat32;  // For the matrices of a checkpoint that has no frozen ones.
};

// A model or an ensemble on a device, which translates and scores text. It keeps nothing from one call to the next.
// Its results carry their notices. It throws Diverged if it computes what is not a number.
class LoadedModel {
 public:
  // The first one's text and settings hold for all.
  LoadedModel(std::vector<ModelDescription> members, const Device& device, const LoadOptions& options);
  // Borrows both from a run, and so follows its training.
  LoadedModel(const Transformer& weights, const ModelDescription& description);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  // For `options`, see ModelUsage::options_with().
  std::vector<TranslatedLine> translate(std::span<const Example> lines, const TranslateOptions& options,
                                        const Batching& batching, const ClientWords& client = {}) const;
  std::vector<ScoredPair> score(std::span<const Example> pairs, const TranslateOptions& options,
                                const Batching& batching) const;
  // Summed over the labels of pairs that the pipeline has encoded, and that are numbered by line.
  double total_loss(const Batch& pairs, const Batching& batching) const;

  // Whether there is memory to score a pair of that shape, and with `options` to translate it at the greatest length.
  bool fits(PairShape shape, const TranslateOptions* options) const;
  // The source tokens that a GPU should translate at once.
  int64_t batch_tokens(const TranslateOptions& options, int64_t free_bytes) const;
  // With the mean of other checkpoints of the same run.
  void replace_weights(std::span<const Checkpoint> checkpoints) const;

  const ModelDescription& description() const { return description_; }
  const InputCheck& input_check() const { return input_check_; }

 private:
  void align_again(const Example& line, const TranslateOptions& options, const Batching& batching,
                   TranslatedLine& result) const;
  static std::optional<Shortlist> shortlist_of(const ModelDescription& model);

  std::vector<ModelDescription> own_descriptions_;
  std::deque<Transformer> own_weights_;
  const ModelDescription& description_;
  Ensemble models_;
  InputCheck input_check_{description_.pipeline, description_.usage};
  std::optional<Shortlist> shortlist_ = shortlist_of(description_);
};

}  // namespace nmt
