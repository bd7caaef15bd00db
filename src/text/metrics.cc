#include "text/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/utf8.h"
#include "text/metric_tokenizers.h"

namespace nmt {
namespace {

constexpr size_t kBleuOrder = 4;
constexpr size_t kChrfCharacterOrder = 6;
constexpr size_t kChrfPlusWordOrder = 2;
constexpr double kChrfBetaSquared = 4;

using Units = std::vector<std::u32string_view>;  // Words, or single letters.

// N-grams of one order, summed over the corpus.
struct NgramCounts {
  double hypothesis = 0;
  double reference = 0;
  double matched = 0;
};

std::vector<std::u32string> sorted_ngrams(const Units& units, size_t order) {
  std::vector<std::u32string> ngrams;
  for (size_t start = 0; start + order <= units.size(); ++start) {
    std::u32string& ngram = ngrams.emplace_back();
    for (size_t i = start; i < start + order; ++i) ngram.append(units[i]).push_back(U' ');
  }
  std::ranges::sort(ngrams);
  return ngrams;
}

enum class Unmatchable : uint8_t { kCount, kSkip };  // Orders for which a reference is too short.

void count_ngrams(const Units& hypothesis, const Units& reference, std::span<NgramCounts> orders, Unmatchable rule) {
  for (size_t i = 0; i < orders.size(); ++i) {
    const auto ours = sorted_ngrams(hypothesis, i + 1);
    const auto theirs = sorted_ngrams(reference, i + 1);
    if (theirs.empty() && rule == Unmatchable::kSkip) continue;
    std::vector<std::u32string> common;
    std::ranges::set_intersection(ours, theirs, std::back_inserter(common));
    orders[i].hypothesis += static_cast<double>(ours.size());
    orders[i].reference += static_cast<double>(theirs.size());
    orders[i].matched += static_cast<double>(common.size());
  }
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

}  // namespace

CorpusScore score_corpus(std::string_view scorer, std::span<const std::string> hypotheses,
                         std::span<const std::string> references, const ScoringConfig& options) {
  if (hypotheses.size() != references.size()) throw std::invalid_argument("each hypothesis needs one reference");
  const bool is_bleu = scorer == "bleu";
  const size_t word_order = scorer == "chrf++" ? kChrfPlusWordOrder : 0;
  std::vector<NgramCounts> counts(is_bleu ? kBleuOrder : kChrfCharacterOrder + word_order);
  const std::span orders(counts);
  const auto prepare = [&](const std::string& line) {
    const std::u32string text = utf8::decode(options.lowercase ? lowercase(line) : line);
    return is_bleu ? tokenize_for_bleu(text, options.tokenize) : text;
  };
  for (size_t i = 0; i < hypotheses.size(); ++i) {
    const std::u32string hypothesis = prepare(hypotheses[i]);
    const std::u32string reference = prepare(references[i]);
    if (is_bleu) {
      count_ngrams(utf8::split_on_space(hypothesis), utf8::split_on_space(reference), orders, Unmatchable::kCount);
    } else {
      count_ngrams(letters_of(hypothesis), letters_of(reference), orders.first(kChrfCharacterOrder),
                   Unmatchable::kSkip);
      count_ngrams(chrf_words_of(hypothesis), chrf_words_of(reference), orders.last(word_order), Unmatchable::kSkip);
    }
  }
  const std::string settings =
      is_bleu ? fmt::format("eff:no|tok:{}|smooth:exp", kBleuTokenizerNames[static_cast<size_t>(options.tokenize)])
              : fmt::format("eff:yes|nc:{}|nw:{}|space:no", kChrfCharacterOrder, word_order);
  return {is_bleu ? bleu_from(orders) : chrf_from(orders),
          fmt::format("nrefs:1|case:{}|{}|version:nmt-train-{}", options.lowercase ? "lc" : "mixed", settings,
                      NMT_VERSION)};
}

}  // namespace nmt
