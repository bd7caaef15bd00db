#include "eval/evaluator.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "eval/client_files.h"
#include "eval/set_references.h"
#include "run/configured_model.h"
#include "runtime/profiler_range.h"
#include "scoring/external_scorer.h"
#include "scoring/metrics.h"

namespace nmt {
namespace {

constexpr double kHighestExponent = 700;  // Keeps the perplexity finite, since JSON has no infinity.

// A published model has no placeholders, and is to be compared with one that the configuration has adapted.
Masker masker_to_score(const Config& config, const TextPipeline& pipeline) {
  return pipeline.masker.is_on() || config.data.placeholders.empty() ? pipeline.masker
                                                                     : Masker(config.data.placeholders);
}

}  // namespace

Evaluator::Evaluator(const Config& config, const LoadedModel& model, const ValidationSet& set,
                     const ProcessGroup& workers)
    : config_(config),
      model_(model),
      options_(
          options_to_translate(config, model.description().usage, set.is_configured() ? &set.files.prefixes : nullptr)),
      set_(set),
      workers_(workers),
      masker_(masker_to_score(config, model.description().pipeline)),
      references_(references_of(set, model.description().pipeline, &masker_)),
      scoring_(references_.fit(config.eval.scoring)),
      tags_(model.description().pipeline.inline_tokens(), masker_) {
  options_.n_best = 1;
  if (workers.is_rank_zero()) warn_of_set();
  int64_t cuts = 0;
  LineNumbers cut_lines;
  for (size_t line = 0; line < set.sources.size(); ++line) {
    if (set.is_blank(line) || !is_own(line)) continue;
    const EncodedPair pair = model.description().pipeline.encode({set.sources[line], set.references[line]},
                                                                 options_.prefixes, Purpose::kInference);
    pairs_.add(static_cast<int64_t>(line) + 1, pair.source.ids, pair.target.ids);
    cuts += int{pair.source.is_cut} + int{pair.target.is_cut};
    if (pair.source.is_cut || pair.target.is_cut) cut_lines.add(static_cast<int64_t>(line) + 1);
  }
  if (cuts > 0) {
    log::warning("only the first {} tokens count in {} of the set '{}': {}. Split such lines.",
                 TextPipeline::kMostInputTokens, count_of(cuts, "sentence"), set.name, cut_lines.list());
  }
}

void Evaluator::follow_client(std::span<const ValidationSet> held_out) {
  client_ = load_client_words(config_.infer, config_.data.reading, model_.description(), options_, held_out);
  translates_with_ = config_.infer.files_in_use();
  if (!config_.eval.has_scorer("terms")) return;
  if (!client_.glossary) {
    log::warning(
        "there is no score for terms without a glossary. Set infer.glossary, or take terms out of eval.scorers.");
  } else if (!score_terms(*client_.glossary, set_.sources, set_.references).percent) {
    log::warning(
        "no line of '{}' has a term of the glossary, so it gets no score for terms. If it should have, check which of "
        "the glossary's columns has the sources.",
        set_.files.source.string());
  }
}

NoticeLog Evaluator::notice_log() const {
  return {model_.description().usage, set_.is_configured() ? set_.keys : "infer.", set_.files.source};
}

void Evaluator::warn_of_set() const {
  if (config_.eval.has_scorer("bleu")) references_.warn_if_unspaced(scoring_.tokenize, "eval.tokenize");
  if (config_.eval.has_scorer("ter")) references_.warn_if_unspaced_for_ter();
  const bool is_main = !set_.is_configured() || set_.name == config_.data.eval_sets.front().name;
  if (is_main && config_.eval.has_scorer("tags") && !tags_.score(set_.sources, set_.sources))
    log::warning("no line of '{}' has a tag, so it gets no score for tags. Add lines that have some.",
                 set_.files.source.string());
  NoticeLog notices = notice_log();
  notices.warn_of_input(model_.input_check().check_prefixes(options_.prefixes));
  for (int64_t line = 0; const std::string& source : set_.sources)
    notices.warn_of_input(model_.input_check().check_source(source, options_.prefixes.source), ++line);
}

void Evaluator::check_memory() const {
  const PairShape longest = pairs_.longest();
  if (pairs_.size() == 0 || model_.fits(longest, needs_predictions() ? &options_ : nullptr)) return;
  throw UserError(
      "evaluating the longest line of '{}' ({} tokens, beam {}) doesn't fit in memory beside the optimizer. Raise "
      "train.memory_limit, lower params.beam_width or params.maximum_decoding_length, or split that line.",
      set_.files.source.string(), longest.cost(), options_.beam_width);
}

double Evaluator::mean_loss(const SplitListener& on_split) const {
  double sum = model_.total_loss(pairs_, {config_.eval.batch, on_split});
  double tokens = 0;
  for (const Json& part : workers_.all_gather({std::exchange(sum, 0), pairs_.labels.size()})) {
    sum += part.at(0).get<double>();
    tokens += part.at(1).get<double>();
  }
  if (!std::isfinite(sum)) throw not_a_number("the validation loss");
  return sum / tokens;
}

std::vector<std::string> Evaluator::predict(const SplitListener& on_split) const {
  std::vector<Example> own;
  for (size_t line = workers_.rank(); line < set_.sources.size(); line += workers_.size())
    own.push_back({static_cast<int64_t>(line) + 1, set_.sources[line]});
  NoticeLog notices = notice_log();
  std::vector<std::string> translations;
  std::string divergence;
  try {
    for (TranslatedLine& line : model_.translate(own, options_, {config_.eval.batch, on_split}, client_)) {
      notices.collect(line.notices, own[translations.size()].line);
      translations.push_back(std::move(line.best.front().text));
    }
  } catch (const Diverged& error) {
    divergence = error.what();
  }
  for (const Json& message : workers_.all_gather(divergence)) {
    if (const std::string text = message; !text.empty()) throw Diverged("{}", text);
  }
  notices.warn_of_results(options_, std::ssize(set_.sources));
  const std::vector<Json> parts = workers_.all_gather(translations);
  std::vector<std::string> predictions(set_.sources.size());
  for (size_t line = 0; line < predictions.size(); ++line)
    predictions[line] = parts[line % parts.size()].at(line / parts.size());
  return predictions;
}

void Evaluator::save_predictions(const Folder& model_dir, const std::string& label,
                                 const Evaluation& evaluation) const {
  if (!config_.eval.save_eval_predictions || !workers_.is_rank_zero()) return;
  try {
    const Path folder = model_dir.path() / "eval";
    make_directories(folder);
    const std::string name = set_.name == kDefaultSetName ? "txt" : set_.name;
    replace_file(folder / fmt::format("predictions.{}.{}", name, label),
                 fmt::format("{}\n", fmt::join(evaluation.predictions, "\n")));
  } catch (const std::runtime_error& error) {
    log::warning("the predictions were not saved: {}", error.what());
  }
}

// It gets the tags too, and decides for itself what they count for.
std::optional<double> Evaluator::score_externally(const ExternalScorerConfig& scorer, const Lines& predictions) const {
  const References whole({set_.references});
  return run_external_scorer(scorer, set_.sources, whole.comparable(predictions), whole.all().front());
}

void Evaluator::add_score(const std::string& scorer, const Lines& hypotheses, Evaluation& result) const {
  const auto add = [&](std::optional<double> score) {
    if (score) result.record.metrics[scorer] = *score;
    result.event.fields.emplace_back(scorer, score.value_or(NAN));
  };
  if (scorer == "tags") return add(tags_.score(set_.sources, result.predictions));
  if (scorer == "terms") {
    TermScore terms = client_.glossary ? score_terms(*client_.glossary, set_.sources, result.predictions) : TermScore();
    result.missed_terms = std::move(terms.missed);
    return add(terms.percent);
  }
  if (const auto& external = config_.eval.external_scorer; external && external->name == scorer) {
    if (!external->higher_is_better) result.record.lower_is_better = scorer;
    if (workers_.is_rank_zero()) add(score_externally(*external, result.predictions));
    return;
  }
  const Metric metric(scorer, scoring_);
  add(metric.score(hypotheses, references_.all()));
  std::string signature = metric.signature(references_.all().size());
  for (const std::string& name : translates_with_) signature += "|" + name + ":yes";
  result.event.fields.emplace_back(scorer + "_signature", signature);
}

Evaluation Evaluator::score(int64_t step, const SplitListener& on_split) const {
  const ProfilerRange range("evaluation", step);
  const double loss = mean_loss(on_split);
  const double perplexity = std::exp(std::min(loss, kHighestExponent));
  Evaluation result{.record = {step, {{"loss", loss}, {"perplexity", perplexity}}},
                    .event = {"eval", {{"step", step}, {"set", set_.name}, {"loss", loss}, {"perplexity", perplexity}}},
                    .references = &references_,
                    .scoring = scoring_};
  if (needs_predictions()) result.predictions = predict(on_split);
  const Lines hypotheses = references_.comparable(result.predictions);
  for (const std::string& scorer : config_.eval.scorers) add_score(scorer, hypotheses, result);
  // Stopping depends on these, and another machine's logarithm may differ in its last bit.
  workers_.broadcast(result.record.metrics).get_to(result.record.metrics);
  return result;
}

Evaluation Evaluator::evaluate(int64_t step, const SplitListener& on_split) const {
  const Stopwatch stopwatch;
  Evaluation result = score(step, on_split);
  const auto& metrics = result.record.metrics;
  std::string summary = fmt::format("loss {:.3f}, perplexity {:.2f}", metrics.at("loss"), metrics.at("perplexity"));
  for (const std::string& scorer : config_.eval.scorers) {
    if (metrics.contains(scorer))
      summary += fmt::format(", {} {:.2f}", metric_title(scorer, scoring_), metrics.at(scorer));
  }
  if (!translates_with_.empty()) summary += fmt::format(", with the {}", fmt::join(translates_with_, " and the "));
  log::info("Evaluation at step {}{}: {} ({})", step, set_.name == kDefaultSetName ? "" : " on " + set_.name, summary,
            format_seconds(stopwatch.seconds()));
  return result;
}

}  // namespace nmt
