#pragma once

#include "autotune/batch_sizer.h"
#include "autotune/offload_choice.h"
#include "autotune/search.h"
#include "base/event.h"
#include "distributed/process_group.h"
#include "optim/trainable_model.h"

namespace nmt {

// Fits the model into memory: chooses what to offload, allocates it, checks that each stage will fit, and settles the
// micro-batch size. What doesn't fit is a UserError that says what needs how much.
class BatchPlanner {
 public:
  BatchPlanner(const BatchingConfig& batching, const CorpusSize& corpus, TrainableModel& trainable, EventSink emit)
      : batching_(batching), corpus_(corpus), trainable_(trainable), emit_(std::move(emit)) {}

  // Allocates the weights, tries the longest pair in every later stage, and enters `stage`.
  // `check` is called in each of these stages, for whatever else must fit.
  void set_up(size_t stage, const std::function<void()>& check = [] {});
  void enter_stage(size_t stage);

  // Keeps `plan` if it was made for the present settings and still fits. `step` is the next update.
  void resolve(BatchPlan& plan, int64_t step, const ProcessGroup& workers);

  // Searches, whatever `batch_size` is, and returns the `autotune` event.
  Event search(BatchPlan& plan, int64_t step);

  BatchLimit update_size(const BatchPlan& plan) const;

 private:
  std::string settings() const;
  // A new stage keeps the update size that the first search set.
  bool keeps_update_size(const BatchPlan& plan) const { return plan.stage != stage_ && plan.searched_update_size > 0; }
  bool has_spare_memory(const BatchPlan& plan) const;
  MemoryLimits limits() const;
  Offload choose_level(size_t stage);
  bool offload_more();
  bool longest_pair_fits(bool recompute);
  bool longest_pair_needs_recomputation();
  [[noreturn]] void refuse() const;

  const BatchingConfig& batching_;
  CorpusSize corpus_;
  TrainableModel& trainable_;
  EventSink emit_;
  size_t stage_ = 0;
};

}  // namespace nmt
