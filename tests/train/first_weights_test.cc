#include <complex>
#include <ranges>

#include "support/toy_runs.h"

namespace nmt {
namespace {

// The toy's target has the source's words, so with two tables, each word's translation has its own number.
class FirstWeights : public ToyRuns {
 protected:
  void start(const std::string& run, const Settings& settings = {}) const {
    write_pairs("train", 600, 6);
    train(run, Settings{"model.initialization=counts", "params.learning_rate=0", "train.max_step=1"} + settings);
  }

  Tensor unit_rows(const std::string& run, const std::string& table) const {
    const Tensor words = weights(run, table).view({kTestVocabulary + 1, -1}).slice(0, 3, kTestVocabulary);
    return words.div(words.norm(2, 1, true));
  }
};

TEST_F(FirstWeights, AWordStartsNearestToItsTranslation) {
  start("counts");
  start("random", {"model.initialization=random"});
  const auto share_found = [&](const std::string& run, const std::string& table) {
    const Tensor likeness = unit_rows(run, "embeddings/source").mm(unit_rows(run, table).t());
    return likeness.diag().eq(likeness.amax(1)).to(at::kFloat).mean().item<float>();
  };
  for (const char* table : {"embeddings/target", "decoder/output_layer/weight"}) {
    EXPECT_GT(share_found("counts", table), 0.9) << table;
    EXPECT_LT(share_found("random", table), 0.2) << table;
  }
}

TEST_F(FirstWeights, AttentionToTheSourcePassesOnWhatItSees) {
  start("run");
  const std::string attention = "decoder/layers/1/attention/";
  const Tensor values = weights("run", attention + "memory/weight").view({64, 32}).slice(0, 32);
  const Tensor path = weights("run", attention + "output/weight").view({32, 32}).mm(values);
  EXPECT_GT(path.diag().sum().item<double>() / std::sqrt(32) / path.norm().item<double>(), 0.85);  // The cosine with I.
}

TEST_F(FirstWeights, EachHeadStartsAtANeighbourOfItsOwn) {
  for (const bool interleaved : {false, true}) {
    const std::string run = fmt::format("interleaved-{}", interleaved);
    start(run, {"model.positions=rotary", fmt::format("model.rotary_interleave={}", interleaved)});
    const auto favourite_distance = [&](const std::string& stack, int64_t head) {
      const Tensor biases = weights(run, stack + "/layers/0/self_attention/input/bias").view({3, 2, 16});
      const auto turned = [&](int64_t map, int64_t pair, int position) {
        const Tensor own = biases[map][head];
        return std::complex(own[interleaved ? 2 * pair : pair].item<double>(),
                            own[interleaved ? 2 * pair + 1 : 8 + pair].item<double>()) *
               std::polar(1.0, position * std::pow(10000, static_cast<double>(pair) / -8));
      };
      return std::ranges::max(std::views::iota(-20, 21), {}, [&](int distance) {
        double score = 0;
        for (int64_t pair = 0; pair < 8; ++pair)
          score += (turned(0, pair, 30) * std::conj(turned(1, pair, 30 - distance))).real();
        return score;
      });
    };
    EXPECT_EQ(favourite_distance("encoder", 0), 1);
    EXPECT_EQ(favourite_distance("encoder", 1), -1);
    EXPECT_EQ(favourite_distance("decoder", 0), 1);
    EXPECT_EQ(favourite_distance("decoder", 1), 2);
  }
}

TEST_F(FirstWeights, TheBiasPredictsTheFrequencies) {
  start("run");
  std::istringstream text(read_file(scratch.path() / "train.tgt"));
  std::vector<double> counts(kTestVocabulary + 1);
  double total = counts[kEosId] = 600;
  for (std::string word; text >> word; ++total) ++counts[std::stoi(word.substr(1))];
  const Tensor predicted = weights("run", "decoder/output_layer/bias").softmax(0);
  for (int64_t id = 0; id <= kTestVocabulary; ++id)
    EXPECT_NEAR(predicted[id].item<double>(), 0.9 * counts[id] / total + 0.1 / (kTestVocabulary + 1), 1e-6) << id;
}

TEST_F(FirstWeights, ABiasThatNeverTrainsStaysZero) {
  start("run", {"model.output_layer_bias=false"});
  EXPECT_FALSE(weights("run", "decoder/output_layer/bias").any().item<bool>());
}

TEST_F(FirstWeights, AModelMayBeWiderThanItsVocabularyAndItsStacksMayDiffer) {
  start("run", {"model={num_units: [320, 20], num_layers: 1, share_embeddings: target}"});
  for (const char* table : {"embeddings/source", "embeddings/target"}) {
    const Tensor lengths =
        weights("run", table).view({kTestVocabulary + 1, -1}).slice(0, 3, kTestVocabulary).norm(2, 1);
    EXPECT_NEAR(lengths.mean().item<double>(), 3.1, 0.3) << table;
  }
}

}  // namespace
}  // namespace nmt
