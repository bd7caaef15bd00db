#include "eval/deciding_metric.h"

#include <algorithm>

#include "base/log.h"
#include "eval/set_references.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

bool is_meaningless(const std::string& metric, const EvalConfig& eval) {
  return std::ranges::count(eval.meaningless_scorers, metric) > 0;
}

std::string first_usable_metric(const EvalConfig& eval) {
  // The search sees to the terms, so they say little of a model.
  const auto found = std::ranges::find_if(
      eval.scorers, [&](const std::string& name) { return name != "terms" && !is_meaningless(name, eval); });
  return found == eval.scorers.end() ? "loss" : *found;
}

}  // namespace

std::string deciding_metric(const EvalConfig& eval) {
  if (eval.early_stopping) return eval.early_stopping->metric;
  if (eval.export_on_best) return *eval.export_on_best;
  return first_usable_metric(eval);
}

std::string metric_of_translations(const EvalConfig& eval) {
  for (const std::string& metric : {deciding_metric(eval), first_usable_metric(eval)}) {
    if (eval.has_scorer(metric)) return metric;
  }
  return "";
}

void fit_metrics_to_main_set(EvalConfig& eval, const ValidationSet& set, const TextPipeline& pipeline) {
  const References references = references_of(set, pipeline);
  eval.main_scoring = references.fit(eval.scoring);
  if (eval.has_scorer("bleu") && references.lack_spaces_for(eval.main_scoring.tokenize))
    eval.meaningless_scorers.emplace_back("bleu");
  if (eval.has_scorer("ter") && references.lack_spaces_for(BleuTokenizer::kNone))
    eval.meaningless_scorers.emplace_back("ter");
  if (eval.has_scorer("tags") && !TagScorer(pipeline.inline_tokens(), pipeline.masker).score(set.sources, set.sources))
    eval.meaningless_scorers.emplace_back("tags");
  const auto replace = [&](std::string& metric, std::string_view key) {
    if (!is_meaningless(metric, eval)) return false;
    log::warning("{} goes by {}, since {} means nothing on this validation set.", key, first_usable_metric(eval),
                 metric);
    metric = first_usable_metric(eval);
    return true;
  };
  if (eval.early_stopping && replace(eval.early_stopping->metric, "eval.early_stopping"))
    eval.early_stopping->min_improvement = 0;
  if (eval.export_on_best) replace(*eval.export_on_best, "eval.export_on_best");
}

}  // namespace nmt
