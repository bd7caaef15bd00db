#include "train/first_weights.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/mm.h>

#include <numeric>

#include "base/log.h"
#include "base/stopwatch.h"
#include "lexicon/token_likeness.h"
#include "train/first_layers.h"

namespace nmt {
namespace {

constexpr int64_t kMostRank = 256;  // A wider embedding repeats its columns.
constexpr int kPowerIterations = 3;
constexpr float kOfCounts = 3;  // Both rows have a length of about 1. A shorter one is lost in the first steps.
constexpr float kOfRandom = 0.88F;
constexpr double kFlatShare = 0.1;  // Of the first prediction, as label smoothing will have it.

// One numbering for the tokens of both sides.
struct JointIds {
  explicit JointIds(const Transformer& model)
      : first_target(model.spec().shares_input_embeddings() ? 0 : model.vocabulary().source),
        count(first_target + model.vocabulary().target) {}

  int64_t first_of(Side side) const { return side == Side::kSource ? 0 : first_target; }

  WordPair of(const TokenPair& pair) const {
    WordPair words{{{pair.source.begin(), pair.source.end()}, {pair.target.begin(), pair.target.end()}}};
    words[1].push_back(kEosId);
    for (uint32_t& id : words[1]) id += first_target;
    return words;
  }

  int64_t first_target;
  int64_t count;
};

// [tokens, rank]. It lies outside tensor memory, whose limit is for the model.
struct TokenVectors {
  Tensor view() { return at::from_blob(values.data(), {std::ssize(values) / rank, rank}); }
  std::span<const float> row(int64_t token) const { return std::span(values).subspan(token * rank, rank); }

  std::vector<float> values;
  int64_t rank;
};

// With U S V^T the singular value decomposition of the vectors, returns U S^power.
TokenVectors with_singular_values(TokenVectors vectors, double power) {
  constexpr double kLeastShare = 1e-12;  // A tiny vocabulary has fewer directions than the rank.
  const Tensor matrix = vectors.view();
  const auto [squares, directions] = at::linalg_eigh(matrix.t().mm(matrix).to(at::kDouble));
  const Tensor factors = squares.clamp_min(squares.max().mul(kLeastShare)).pow((power - 1) / 2);
  TokenVectors result{std::vector<float>(vectors.values.size()), vectors.rank};
  Tensor out = result.view();
  at::mm_out(out, matrix, directions.mul(factors).to(at::kFloat));
  return result;
}

// Vectors whose dot products come near the likenesses, by subspace iteration (Halko, Martinsson and Tropp, 2011).
TokenVectors reduce(const TokenLikeness& likeness, int64_t tokens, int64_t rank, uint64_t key) {
  TokenVectors vectors{std::vector<float>(tokens * rank), rank};
  RandomStream random(key);
  for (float& value : vectors.values) value = static_cast<float>(random.uniform() - 0.5);
  for (int iteration = 0; iteration < kPowerIterations; ++iteration)
    vectors = with_singular_values({likeness.times(vectors.values), rank}, 0);
  return with_singular_values({likeness.times(vectors.values), rank}, 0.5);
}

// Each row keeps the length of its random values as its unit. A token that the corpus lacks stays as it is.
void mix_into(const Parameter& table, const TokenVectors& vectors, int64_t first_token,
              const std::vector<bool>& is_seen) {
  const int64_t width = table.shape[1];
  write_from_host(table.stored(), [&](int64_t first, std::span<float> values) {
    download_chunk(table.stored(), first, values);
    for (int64_t start = 0; start < std::ssize(values); start += width) {
      const int64_t token = first_token + (first + start) / width;
      if (!is_seen[token]) continue;
      const std::span<float> row = values.subspan(start, width);
      const auto counted = [own = vectors.row(token)](int64_t i) { return own[own.size() - 1 - i % own.size()]; };
      float random_squares = 0;
      float counted_squares = std::numeric_limits<float>::min();
      for (int64_t i = 0; i < width; ++i) {
        random_squares += row[i] * row[i];
        counted_squares += counted(i) * counted(i);
      }
      const float factor = kOfCounts * std::sqrt(random_squares) / std::sqrt(counted_squares);
      for (int64_t i = 0; i < width; ++i) row[i] = kOfRandom * row[i] + factor * counted(i);
    }
  });
}

void set_embeddings(const Transformer& model, std::span<const TokenPair> pairs, uint64_t seed, int threads) {
  const JointIds ids(model);
  std::vector<WordPair> words;
  std::vector<bool> is_seen(ids.count);
  for (const TokenPair& pair : pairs) {
    for (const std::vector<uint32_t>& line : words.emplace_back(ids.of(pair))) {
      for (const uint32_t id : line) is_seen[id] = true;
    }
  }
  constexpr auto kMultiple = static_cast<int64_t>(SparseMatrix::kColumnMultiple);
  const int64_t width = std::max(model.spec().encoder.num_units, model.spec().decoder.num_units);
  const int64_t rank = std::min(kMostRank, divide_rounding_up(width, kMultiple) * kMultiple);
  const TokenVectors vectors = reduce({words, is_seen.size(), threads}, ids.count, rank, derive_key(seed, "counts"));
  for (const Parameter& table : model.parameters().all()) {
    if (table.vocabulary && table.is_matrix()) mix_into(table, vectors, ids.first_of(*table.vocabulary), is_seen);
  }
}

// After Meister and others (2022).
void set_output_bias(const Transformer& model, const std::vector<int64_t>& counts) {
  const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  const auto classes = static_cast<double>(counts.size());
  write_from_host(model.output_layer().bias(), [&](int64_t first, std::span<float> values) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double share = static_cast<double>(counts[first + i]) / total;
      values[i] = static_cast<float>(std::log((1 - kFlatShare) * share * classes + kFlatShare));
    }
  });
}

}  // namespace

void start_from_counts(const Transformer& model, const Corpus& corpus, uint64_t seed, int threads) {
  const Stopwatch stopwatch;
  const std::vector<TokenPair> pairs = corpus.sample();
  set_embeddings(model, pairs, seed, threads);
  start_layers(model);
  if (model.spec().output_layer_bias) set_output_bias(model, count_labels(pairs, model.vocabulary().target));
  model.parameters().refresh_compute_copy();
  log::info("Starting:    from the counts of {}, which took {}", count_of(std::ssize(pairs), "pair"),
            format_seconds(stopwatch.seconds()));
}

}  // namespace nmt
