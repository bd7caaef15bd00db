#pragma once

#include "clean/judge.h"
#include "clean/rejected_table.h"
#include "clean/summary.h"

namespace nmt {

// Finds the noise in corpora, and lists it in `folder`.
class Cleaner {
 public:
  Cleaner(const Path& folder, int threads) : threads_(threads), rejected_(folder / kRejectedFile) {}

  // The corpora have the same two languages, and are judged together.
  std::vector<KeptPairs> clean(const std::vector<ParallelFiles>& corpora, const LossFunction& losses);

  // After the last of those calls. It logs the summary.
  CleaningSummary finish();

 private:
  void note_slips(const ParallelFiles& files, std::vector<Stretch> stretches);
  KeptPairs bring_into_step(const ParallelFiles& files);
  void judge_rows(const Judge& judge, KeptPairs& corpus);

  int threads_;
  RejectedTable rejected_;
  CleaningSummary summary_;
};

}  // namespace nmt
