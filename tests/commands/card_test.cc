#include "dist/tensor_exchange.h"
#include "ops/selection.h"
#include "support/toy_runs.h"

namespace nmt {
namespace {

// The tests that need a real card.
class Card : public ToyRuns {
 protected:
  void SetUp() override {
    if (cuda::device_count() == 0) GTEST_SKIP() << "no CUDA card";
    options.device = "cuda";
    device_ = std::make_unique<Device>(options);
    device_->limit_memory(std::nullopt);
  }

  const Device& device() const { return *device_; }

  std::map<std::string, at::ScalarType> precisions() const {
    std::map<std::string, at::ScalarType> all = {{"float32", at::kFloat}, {"float16", at::kHalf}};
    if (device().card().value_or(cuda::Card{}).capability >= 80) all["bfloat16"] = at::kBFloat16;
    return all;
  }

 private:
  std::unique_ptr<Device> device_;
};

TEST_F(Card, EveryFastFormPassesItsSelfTest) {
  for (const auto& [name, type] : precisions()) {
    for (const int64_t depth : {16, 64, 128}) {
      const OpsUse use{device().id(), type, depth};
      for (const FastForm& form : fast_forms(use)) {
        for (const PathReport& report : select_ops({form}, use).reports)
          EXPECT_THAT(report.failures, ElementsAre()) << name << ", " << report.path;
      }
    }
  }
}

TEST_F(Card, TrainsAndTranslatesAsTheCpuDoes) {
  const Settings same_masks = {"model.attention_dropout=0"};
  options.device = "cpu";
  train_with_eval("cpu", same_masks);
  options.device = "cuda";
  for (const auto& [name, type] : precisions()) {
    train_with_eval(name, same_masks + Settings{"train.precision=" + name});
    EXPECT_NEAR(series<double>(name, "eval", "loss").at(0), series<double>("cpu", "eval", "loss").at(0), 0.02) << name;
  }
  EXPECT_EQ(read_file(folder("float32") / "eval/predictions.txt.10"),
            read_file(folder("cpu") / "eval/predictions.txt.10"));
}

// One card can't show that cards talk, but it does run every NCCL call that training makes.
TEST_F(Card, NcclPassesTheTrialExchange) {
  const Team alone;
  for (const bool in_16_bits : {false, true}) EXPECT_NO_THROW(TensorExchange::open(alone, device().id(), in_16_bits));
}

TEST_F(Card, ACheckpointMovesBetweenDevices) {
  int64_t steps = 0;
  for (const char* name : {"cuda", "cpu", "cuda"}) {
    options.device = name;
    train("run", {fmt::format("train={{max_step: {}, precision: auto}}", steps += 10)});
  }
  const auto losses = series<double>("run", "train", "loss");
  EXPECT_LT(losses.at(29), losses.at(0));
}

TEST_F(Card, RunningOutOfMemoryIsRecoveredFrom) {
  write_pairs("train", 8000, 40);
  const Settings large = {"train={batch_size: 100000, effective_batch_size: 100000, max_step: 2, precision: auto}"};
  train("roomy", large);
  train("tight", large + Settings{"train.memory_limit=200MiB"});
  EXPECT_FALSE(series("tight", "oom", "step").empty());
  EXPECT_EQ(series("tight", "train", "pairs_checksum"), series("roomy", "train", "pairs_checksum"));
  EXPECT_NEAR(series<double>("tight", "train", "loss").at(1), series<double>("roomy", "train", "loss").at(1), 0.02);
}

}  // namespace
}  // namespace nmt
