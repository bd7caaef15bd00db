#include "lexicon/token_likeness.h"

#include <algorithm>
#include <cmath>

namespace nmt {
namespace {

using Elements = std::vector<SparseMatrix::Element>;

constexpr float kLeastTranslation = 0.01F;

Elements translations_in(std::span<const WordPair> pairs, int threads) {
  Elements elements;
  for (const Lexicon::Link& link : Lexicon(pairs, threads).links(kLeastTranslation)) {
    elements.push_back({link.source, link.target, link.probability[0]});
    elements.push_back({link.target, link.source, link.probability[1]});
  }
  return elements;
}

// How often each token is followed by each other one.
Elements count_bigrams(std::span<const WordPair> pairs) {
  std::vector<uint64_t> bigrams;
  for (const WordPair& pair : pairs) {
    for (const std::vector<uint32_t>& line : pair) {
      for (size_t i = 1; i < line.size(); ++i) bigrams.push_back(uint64_t{line[i - 1]} << 32U | line[i]);
    }
  }
  std::ranges::sort(bigrams);
  Elements counts;
  for (size_t i = 0; i < bigrams.size(); ++i) {
    if (i == 0 || bigrams[i] != bigrams[i - 1])
      counts.push_back({static_cast<uint32_t>(bigrams[i] >> 32U), static_cast<uint32_t>(bigrams[i]), 0});
    ++counts.back().value;
  }
  return counts;
}

// Positive pointwise mutual information, in rows of unit length. Rare columns are counted up, or they would have the
// highest values (Levy, Goldberg and Dagan, 2015).
Elements associations(Elements counts, size_t tokens) {
  constexpr double kSmoothing = 0.75;
  std::vector<double> by_row(tokens);
  std::vector<double> by_column(tokens);
  for (const auto& [row, column, count] : counts) {
    by_row[row] += count;
    by_column[column] += count;
  }
  double total = 0;
  for (double& count : by_column) total += count = std::pow(count, kSmoothing);
  std::vector<double> squares(tokens);
  for (auto& [row, column, value] : counts) {
    value = static_cast<float>(std::max(0.0, std::log(value / by_row[row] * total / by_column[column])));
    squares[row] += value * value;
  }
  std::erase_if(counts, [](const SparseMatrix::Element& element) { return element.value == 0; });
  for (auto& [row, column, value] : counts) value /= static_cast<float>(std::sqrt(squares[row]));
  return counts;
}

}  // namespace

TokenLikeness::TokenLikeness(std::span<const WordPair> pairs, size_t tokens, int threads)
    : threads_(threads), translations_{{tokens, translations_in(pairs, threads)}} {
  Elements bigrams = count_bigrams(pairs);
  neighbours_.push_back({{tokens, associations(bigrams, tokens)}});
  for (SparseMatrix::Element& bigram : bigrams) std::swap(bigram.row, bigram.column);
  neighbours_.push_back({{tokens, associations(std::move(bigrams), tokens)}});
}

// The descriptions are (I + translations) [I, right neighbours, left neighbours].
std::vector<float> TokenLikeness::times(std::span<const float> dense) const {
  std::vector<float> gathered(dense.begin(), dense.end());
  translations_.transpose.add_product(dense, gathered, threads_);
  std::vector<float> shared = gathered;
  for (const BothWays& side : neighbours_) {
    std::vector<float> by_neighbour(dense.size());
    side.transpose.add_product(gathered, by_neighbour, threads_);
    side.matrix.add_product(by_neighbour, shared, threads_);
  }
  std::vector<float> result = shared;
  translations_.matrix.add_product(shared, result, threads_);
  return result;
}

}  // namespace nmt
