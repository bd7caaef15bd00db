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
    EXPECT_NEAR(lengths.mean().item<double>(), 2, 0.2) << table;
  }
}

}  // namespace
}  // namespace nmt
