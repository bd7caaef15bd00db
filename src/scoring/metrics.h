#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scoring/options.h"

namespace nmt {

using Lines = std::vector<std::string>;

// N-grams of one order, in one line or summed over many. TER has one of these, with its edits as `hypothesis`.
struct NgramCounts {
  double hypothesis = 0;
  double reference = 0;
  double matched = 0;
};

using LineCounts = std::vector<NgramCounts>;  // By order.

void add_counts(const LineCounts& line, LineCounts& sum);

// sacreBLEU's BLEU, chrF, chrF++ or TER of detokenized lines.
class Metric {
 public:
  // `name` is one of kMetricNames. BLEU's tokenizer is not kAuto.
  Metric(std::string_view name, const ScoringConfig& options);

  // `references` holds one or more translations of the whole text.
  std::vector<LineCounts> count(std::span<const std::string> hypotheses, std::span<const Lines> references) const;
  double score(const LineCounts& sum) const;  // A percentage.
  double score(std::span<const std::string> hypotheses, std::span<const Lines> references) const;
  std::string signature(size_t references) const;

 private:
  bool is_bleu_;
  bool is_ter_;
  size_t word_order_;  // chrF's.
  ScoringConfig options_;
};

// "BLEU", "BLEU by characters", "chrF++", "loss".
std::string metric_title(const std::string& name, const ScoringConfig& scoring);

}  // namespace nmt
