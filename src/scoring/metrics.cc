#include "scoring/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/utf8.h"
#include "scoring/edit_rate.h"
#include "scoring/mecab.h"
#include "scoring/metric_tokenizers.h"

namespace nmt {
namespace {

constexpr size_t kBleuOrder = 4;
constexpr size_t kChrfCharacterOrder = 6;
constexpr size_t kChrfPlusWordOrder = 2;
constexpr double kChrfBetaSquared = 4;

using Units = std::vector<std::u32string_view>;  // Words, or single letters.

std::vector<std::u32string> sorted_ngrams(const Units& units, size_t order) {
  std::vector<std::u32string> ngrams;
  for (size_t start = 0; start + order <= units.size(); ++start) {
    std::u32string& ngram = ngrams.emplace_back();
    for (size_t i = start; i < start + order; ++i) ngram.append(units[i]).push_back(U' ');
  }
  std::ranges::sort(ngrams);
  return ngrams;
}

NgramCounts match_ngrams(const std::vector<std::u32string>& ours, const std::vector<std::u32string>& theirs) {
  std::vector<std::u32string> common;
  std::ranges::set_intersection(ours, theirs, std::back_inserter(common));
  return {static_cast<double>(ours.size()), static_cast<double>(theirs.size()), static_cast<double>(common.size())};
}

double bleu_from(std::span<const NgramCounts> orders) {
  if (orders.front().matched == 0 || orders.back().hypothesis == 0) return 0;
  double log_precision = 0;
  double smoothed_match = 1;  // Halves at each order that has no match.
  for (const NgramCounts& order : orders) {
    if (order.matched == 0) smoothed_match /= 2;
    log_precision += std::log((order.matched > 0 ? order.matched : smoothed_match) / order.hypothesis);
  }
  const double log_brevity = std::min(0.0, 1 - orders.front().reference / orders.front().hypothesis);
  return 100 * std::exp(log_brevity + log_precision / static_cast<double>(orders.size()));
}

double chrf_from(std::span<const NgramCounts> orders) {
  double precision = 0;
  double recall = 0;
  double used_orders = 0;
  for (const NgramCounts& order : orders) {
    if (order.hypothesis == 0 || order.reference == 0) continue;
    precision += order.matched / order.hypothesis;
    recall += order.matched / order.reference;
    ++used_orders;
  }
  if (precision + recall == 0) return 0;
  return 100 * (1 + kChrfBetaSquared) * precision * recall / (kChrfBetaSquared * precision + recall) / used_orders;
}

Units letters_of(std::u32string_view line) {
  Units letters;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!utf8::is_space(line[i])) letters.push_back(line.substr(i, 1));
  }
  return letters;
}

// chrF++ detaches one punctuation mark from each word: the last letter, or else the first.
Units chrf_words_of(std::u32string_view line) {
  Units words;
  for (const std::u32string_view word : utf8::split_on_space(line)) {
    size_t cut = is_ascii_punctuation(word.front()) ? 1 : 0;
    if (is_ascii_punctuation(word.back())) cut = word.size() - 1;
    if (cut > 0) words.push_back(word.substr(0, cut));
    words.push_back(word.substr(cut));
  }
  return words;
}

// An n-gram may match as often as any one reference has it. The length is that of the closest, or else the shorter.
LineCounts count_for_bleu(const std::u32string& hypothesis, const std::vector<std::u32string>& references) {
  const Units words = utf8::split_on_space(hypothesis);
  std::vector<Units> reference_words;
  std::ranges::transform(references, std::back_inserter(reference_words), utf8::split_on_space);
  LineCounts counts;
  for (size_t order = 1; order <= kBleuOrder; ++order) {
    std::vector<std::u32string> allowed;
    for (const Units& reference : reference_words)
      std::ranges::set_union(std::exchange(allowed, {}), sorted_ngrams(reference, order), std::back_inserter(allowed));
    counts.push_back(match_ngrams(sorted_ngrams(words, order), allowed));
  }
  const auto distance = [&](const Units& reference) {
    return std::pair{std::abs(std::ssize(reference) - std::ssize(words)), reference.size()};
  };
  counts.front().reference = static_cast<double>(std::ranges::min_element(reference_words, {}, distance)->size());
  return counts;
}

// Against the reference that gives the best score. An order for which that is too short counts nothing.
LineCounts count_for_chrf(const std::u32string& hypothesis, const std::vector<std::u32string>& references,
                          size_t word_order) {
  LineCounts best;
  for (const std::u32string& reference : references) {
    LineCounts counts;
    const auto add_orders = [&](const Units& ours, const Units& theirs, size_t orders) {
      for (size_t order = 1; order <= orders; ++order) {
        counts.push_back(order > theirs.size()
                             ? NgramCounts{}
                             : match_ngrams(sorted_ngrams(ours, order), sorted_ngrams(theirs, order)));
      }
    };
    add_orders(letters_of(hypothesis), letters_of(reference), kChrfCharacterOrder);
    add_orders(chrf_words_of(hypothesis), chrf_words_of(reference), word_order);
    if (best.empty() || chrf_from(counts) > chrf_from(best)) best = counts;
  }
  return best;
}

// The fewest edits to any reference, and the references' mean length.
LineCounts count_for_ter(const std::u32string& hypothesis, const std::vector<std::u32string>& references) {
  NgramCounts counts{.hypothesis = HUGE_VAL};
  for (const std::u32string& reference : references) {
    const Units words = utf8::split_on_space(reference);
    counts.hypothesis =
        std::min(counts.hypothesis, static_cast<double>(count_edits(utf8::split_on_space(hypothesis), words)));
    counts.reference += static_cast<double>(words.size()) / static_cast<double>(references.size());
  }
  return {counts};
}

}  // namespace

void add_counts(const LineCounts& line, LineCounts& sum) {
  sum.resize(line.size());
  for (size_t order = 0; order < line.size(); ++order) {
    sum[order].hypothesis += line[order].hypothesis;
    sum[order].reference += line[order].reference;
    sum[order].matched += line[order].matched;
  }
}

Metric::Metric(std::string_view name, const ScoringConfig& options)
    : is_bleu_(name == "bleu"),
      is_ter_(name == "ter"),
      word_order_(name == "chrf++" ? kChrfPlusWordOrder : 0),
      options_(options) {}

std::vector<LineCounts> Metric::count(std::span<const std::string> hypotheses,
                                      std::span<const Lines> references) const {
  const auto prepare = [&](const std::string& line) {
    const std::u32string text = utf8::decode(options_.lowercase || is_ter_ ? utf8::to_lower(line) : line);
    return is_bleu_ ? tokenize_for_bleu(text, options_.tokenize) : text;
  };
  std::vector<LineCounts> counts;
  for (size_t line = 0; line < hypotheses.size(); ++line) {
    std::vector<std::u32string> choices;
    for (const Lines& translation : references) choices.push_back(prepare(translation.at(line)));
    const std::u32string hypothesis = prepare(hypotheses[line]);
    counts.push_back(is_bleu_  ? count_for_bleu(hypothesis, choices)
                     : is_ter_ ? count_for_ter(hypothesis, choices)
                               : count_for_chrf(hypothesis, choices, word_order_));
  }
  return counts;
}

double Metric::score(const LineCounts& sum) const {
  if (sum.empty()) return 0;
  if (is_ter_)
    return 100 * (sum[0].reference > 0 ? sum[0].hypothesis / sum[0].reference : std::min(sum[0].hypothesis, 1.0));
  return is_bleu_ ? bleu_from(sum) : chrf_from(sum);
}

double Metric::score(std::span<const std::string> hypotheses, std::span<const Lines> references) const {
  LineCounts sum;
  for (const LineCounts& line : count(hypotheses, references)) add_counts(line, sum);
  return score(sum);
}

std::string Metric::signature(size_t references) const {
  const std::string tokenizer = is_bleu_ && options_.tokenize == BleuTokenizer::kMecab
                                    ? fmt::format("ja-mecab-{}-IPA", mecab_version())
                                    : kBleuTokenizerNames[static_cast<size_t>(options_.tokenize)];
  const std::string settings = is_bleu_ ? fmt::format("eff:no|tok:{}|smooth:exp", tokenizer)
                               : is_ter_
                                   ? "tok:tercom|norm:no|punct:yes|asian:no"
                                   : fmt::format("eff:yes|nc:{}|nw:{}|space:no", kChrfCharacterOrder, word_order_);
  return fmt::format("nrefs:{}|case:{}|{}{}|version:nmt-train-{}", references,
                     options_.lowercase || is_ter_ ? "lc" : "mixed", settings,
                     options_.removes_tags ? "|placeholders:removed" : "", NMT_VERSION);
}

std::string metric_title(const std::string& name, const ScoringConfig& scoring) {
  if (name == "bleu" && scoring.tokenize == BleuTokenizer::kChar) return "BLEU by characters";
  if (name == "bleu") return scoring.tokenize == BleuTokenizer::kZh ? "BLEU by Chinese characters" : "BLEU";
  if (name == "ter") return "TER";
  return name.starts_with("chrf") ? "chrF" + name.substr(4) : name;
}

}  // namespace nmt
