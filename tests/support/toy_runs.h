#pragma once

#include <ATen/ops/cat.h>

#include <sstream>

#include "base/json.h"
#include "checkpoint/tensor_files.h"
#include "cli/commands/commands.h"
#include "runtime/arena.h"
#include "support/scratch.h"
#include "support/tensors.h"
#include "train/checkpointer.h"

namespace nmt {

using Settings = std::vector<std::string>;

inline Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Whole runs of a very small model, in this process, on 120 pairs whose target is the source reversed.
class ToyRuns : public testing::Test {
 public:
  ToyRuns(const ToyRuns&) = delete;
  ToyRuns& operator=(const ToyRuns&) = delete;

 protected:
  ToyRuns() {
    std::string vocabulary = "<blank>\n<s>\n</s>\n";
    for (int64_t word = 3; word < kTestVocabulary; ++word) vocabulary += fmt::format("w{}\n", word);
    scratch.write("vocabulary", vocabulary);
    write_pairs("train", 120);
    write_pairs("valid", 8);
    scratch.write("toy.yml", fmt::format(R"(
model: {{num_layers: 2, num_units: 32, num_heads: 2, ffn_inner_dim: 64}}
data:
  {{train_features_file: {0}/train.src, train_labels_file: {0}/train.tgt, eval_features_file: {0}/valid.src,
   eval_labels_file: {0}/valid.tgt, source_vocabulary: {0}/vocabulary, target_vocabulary: {0}/vocabulary}}
params: {{learning_rate: 0.002, label_smoothing: 0.1, beam_width: 2, maximum_decoding_length: 6}}
train: {{batch_type: tokens, batch_size: 300, effective_batch_size: 300, max_step: 10, save_summary_steps: 1}}
eval: {{save_eval_predictions: true}}
)",
                                         scratch.path().string()));
  }

  ~ToyRuns() override {
    cpu_arena().set_failure_hook({});
    cpu_arena().set_limit(cpu_arena().default_limit());
  }

  void write_pairs(const std::string& name, int count, uint64_t longest = 12) const {
    RandomStream random(derive_key(7, name));
    std::string sources;
    std::string targets;
    for (int pair = 0; pair < count; ++pair) {
      const TokenIds ids = random_sentence(random, longest);
      for (size_t i = 0; i < ids.size(); ++i) {
        sources += fmt::format("w{} ", ids[i]);
        targets += fmt::format("w{} ", ids[ids.size() - 1 - i]);
      }
      sources += '\n';
      targets += '\n';
    }
    scratch.write(name + ".src", sources);
    scratch.write(name + ".tgt", targets);
  }

  Path folder(const std::string& run) const { return scratch.path() / run; }

  Config config(const std::string& run, const Settings& settings = {}) const {
    return load_config({.files = {scratch.path() / "toy.yml"}, .assignments = settings, .model_dir = folder(run)});
  }

  int train(const std::string& run, const Settings& settings = {}, const PhaseObserver& observer = {}) const {
    return run_train(config(run, settings), options, false, observer);
  }

  int train_with_eval(const std::string& run, const Settings& settings = {}, const PhaseObserver& observer = {}) const {
    return run_train(config(run, settings), options, true, observer);
  }

  Json autotune(const Settings& settings) const {
    return Json::parse(run_autotune(config("autotune", settings), options));
  }

  // One field of every event of one kind.
  template <typename T = int64_t>
  std::vector<T> series(const std::string& run, const std::string& event, const std::string& field) const {
    std::vector<T> values;
    std::istringstream lines(read_file(folder(run) / "metrics.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      if (const Json entry = Json::parse(line); entry["event"] == event) values.push_back(entry.at(field));
    }
    return values;
  }

  std::string saved(const std::string& run, const char* file = kWeightsFile) const {
    return read_file(open_checkpoint(folder(run)).folder / file);
  }

  // The latest weights whose names start with `prefix`, end to end.
  Tensor weights(const std::string& run, const std::string& prefix = "") const {
    cpu_arena().set_limit(cpu_arena().default_limit());
    const Checkpoint checkpoint = open_checkpoint(folder(run));
    Transformer model(model_from_yaml(saved(run, kModelConfigFile)), {kTestVocabulary + 1, kTestVocabulary + 1});
    model.allocate(at::kCPU, best_cpu_backend());
    load_weights(checkpoint, model.parameters());
    return values_of(model.parameters(), prefix);
  }

  static Tensor values_of(const Parameters& parameters, const std::string& prefix = "") {
    std::vector<Tensor> chosen;
    for (const Parameter& parameter : parameters.all()) {
      if (parameter.name.starts_with(prefix)) chosen.push_back(parameter.value.flatten());
    }
    return at::cat(chosen);
  }

  // The same pairs in every update, the same rates, and one loss curve.
  void expect_same_training(const std::string& run, const std::string& reference) const {
    SCOPED_TRACE(run);
    for (const char* field : {"step", "pairs", "pairs_checksum", "target_tokens", "learning_rate"}) {
      EXPECT_EQ(series<double>(run, "train", field), series<double>(reference, "train", field)) << field;
    }
    const auto losses = series<double>(run, "train", "loss");
    const auto expected = series<double>(reference, "train", "loss");
    ASSERT_EQ(losses.size(), expected.size());
    for (size_t i = 0; i < losses.size(); ++i) EXPECT_NEAR(losses[i], expected[i], 1e-4 * expected[i]);
  }

  Scratch scratch;
  RunOptions options{.device = {"cpu"}};
};

}  // namespace nmt
