#include "distributed/tensor_exchange.h"
#include "model/incremental_decoder.h"
#include "support/gpu.h"
#include "support/model_variants.h"
#include "support/toy_runs.h"

namespace nmt {
namespace {

TEST(GpuModel, HasTheCpusGradientsAndRecomputesWithTheSameMasks) {
  const Batch batch = random_batch(7, 14, 1);
  for (const auto& [name, type] : gpu_precisions()) {
    const BackendUse use{test_gpu().id(), type, {16}};
    ModelSpec config = test_model_spec();
    config.set_both(&StackSpec::num_units, 48);
    config.encoder.num_layers = 1;
    const auto on_gpu = [&] {
      auto [backend, reports] = select_backends(fast_backends(use), use);
      for (const GroupReport& report : reports) EXPECT_THAT(report.failures, testing::IsEmpty()) << report.group;
      return random_model(config, std::move(backend), type, use.device);
    };
    const auto gradients = [&](const Transformer& model, Retention retention) {
      model.parameters().gradients().zero_();
      backpropagate(model, batch, {5, {0.1, 1}, retention});
      return model.parameters().gradients().clone();
    };
    const double tolerance = type == at::kFloat ? 1e-4 : type == at::kHalf ? 0.03 : 0.1;
    EXPECT_LT(relative_error(gradients(*on_gpu(), Retention::kUsual),
                             gradients(*random_model(config, best_cpu_backend(), type), Retention::kUsual)),
              tolerance)
        << name;
    const auto model = on_gpu();
    for (const Retention other : {Retention::kSublayerInputs, Retention::kAll})
      EXPECT_LT(relative_error(gradients(*model, other), gradients(*model, Retention::kUsual)), tolerance / 10) << name;
  }
}

class GpuVariants : public testing::TestWithParam<ModelVariant> {};

INSTANTIATE_TEST_SUITE_P(Gpu, GpuVariants, testing::ValuesIn(model_variants()), name_of_variant);

TEST_P(GpuVariants, HaveTheCpusGradients) {
  ModelSpec spec = GetParam().spec;
  spec.set_both(&StackSpec::num_layers, 1);
  const BackendUse use{test_gpu().id(), at::kFloat, {spec.encoder.head_depth(), spec.decoder.head_depth()}};
  const auto gradients = [](const Transformer& model) {
    backpropagate(model, random_batch(3, 12, 1), {5, {0.1, 1}});
    return model.parameters().gradients();
  };
  auto [backend, reports] = select_backends(fast_backends(use), use);
  for (const GroupReport& report : reports) EXPECT_THAT(report.failures, testing::IsEmpty()) << report.group;
  EXPECT_LT(relative_error(gradients(*random_model(spec, std::move(backend), use.type, use.device)),
                           gradients(*random_model(spec))),
            1e-4);
}

TEST(GpuModel, ChoosesFromShortlistsAsTheCpuDoes) {
  ModelSpec spec = test_model_spec();
  spec.set_both(&StackSpec::num_layers, 1);
  const BackendUse use{test_gpu().id(), at::kFloat, {spec.encoder.head_depth()}};
  PackedSentences lists;
  for (const TokenIds& list : {TokenIds{2, 5, 6, 9}, TokenIds{4, 16, 17}}) lists.add(list);
  const auto top_of = [&](const Transformer& model) {
    return IncrementalDecoder(model, random_batch(2, 8, 6).source, lists)
        .extend(std::vector{0, 1}, TokenIds(2, kBosId), {3});
  };
  auto [backend, reports] = select_backends(fast_backends(use), use);
  const TopTokens found = top_of(*random_model(spec, std::move(backend), use.type, use.device));
  const TopTokens expected = top_of(*random_model(spec));
  EXPECT_EQ(found.ids, expected.ids);
  EXPECT_THAT(found.log_probabilities, testing::Pointwise(testing::FloatNear(1e-4), expected.log_probabilities));
}

class GpuRuns : public ToyRuns {};

TEST_F(GpuRuns, TrainAndTranslateAsTheCpuDoes) {
  for (const Settings& variant : {Settings{}, Settings{"model.maximum_relative_position=3", "params.optimizer=Muon"}}) {
    const Settings settings = Settings{"model.num_layers=1", "train.max_step=3"} + variant;
    for (const char* device : {"cpu", "cuda"}) {
      options.device.name = device;
      remove_all(folder(device));
      train_with_eval(device, settings);
    }
    expect_same_training("cuda", "cpu");
    EXPECT_EQ(read_file(folder("cuda") / "eval/predictions.txt.3"),
              read_file(folder("cpu") / "eval/predictions.txt.3"));
  }
}

TEST_F(GpuRuns, OffloadingChangesNoLoss) {
  options.device.name = "cuda";
  for (const char* variant : {"train.moving_average_decay=0.9", "params.optimizer=Muon"}) {
    for (const std::string level : {"none", "optimizer", "gradients"}) {
      remove_all(folder(level));
      train(level, {variant, "train={max_step: 3, batch_size: 40, effective_batch_size: 80, precision: float16}",
                    "train.offload=" + level});
      if (level != "none") expect_same_training(level, "none");
    }
  }
}

TEST_F(GpuRuns, CountsASampleAndAShortlistServeAsOnTheCpu) {
  const Settings settings = {"model={num_layers: 1, initialization: counts}", "params.sampled_softmax=2",
                             "infer.shortlist=true", "train={max_step: 3, batch_size: 7, effective_batch_size: 14}"};
  write_pairs("train", 120, 5);
  for (const char* device : {"cpu", "cuda"}) {
    options.device.name = device;
    train_with_eval(device, settings);
  }
  expect_same_training("cuda", "cpu");
  EXPECT_EQ(read_file(folder("cuda") / "eval/predictions.txt.3"), read_file(folder("cpu") / "eval/predictions.txt.3"));
  train("whole", settings + Settings{"params.sampled_softmax=0", "train.max_step=1"});
  EXPECT_GT(std::abs(series<double>("cuda", "train", "loss")[0] - series<double>("whole", "train", "loss")[0]), 1e-3)
      << "it sampled";
}

TEST(GpuModel, ScoresWantedTokensAsTheCpuDoes) {
  ModelSpec spec = test_model_spec();
  spec.set_both(&StackSpec::num_layers, 1);
  const BackendUse use{test_gpu().id(), at::kFloat, {spec.encoder.head_depth()}};
  const TokenIds wanted = {5, 9, 17, 4};
  const auto top_of = [&](const Transformer& model) {
    return IncrementalDecoder(model, random_batch(2, 8, 6).source)
        .extend(std::vector{0, 1}, TokenIds(2, kBosId), {.count = 3, .wanted = wanted});
  };
  auto [backend, reports] = select_backends(fast_backends(use), use);
  const TopTokens found = top_of(*random_model(spec, std::move(backend), use.type, use.device));
  const TopTokens expected = top_of(*random_model(spec));
  EXPECT_EQ(found.ids, expected.ids);
  EXPECT_EQ(found.ids.back(), wanted.back());
  EXPECT_THAT(found.log_probabilities, testing::Pointwise(testing::FloatNear(1e-4), expected.log_probabilities));
}

TEST_F(GpuRuns, ACheckpointMovesBetweenDevices) {
  const Settings one_layer = {"model.num_layers=1"};
  train("cpu", one_layer + Settings{"train.max_step=6"});
  int64_t steps = 0;
  for (const char* name : {"cuda", "cpu", "cuda"}) {
    options.device.name = name;
    train("moved", one_layer + Settings{fmt::format("train.max_step={}", steps += 2)});
  }
  expect_same_training("moved", "cpu");
}

// One GPU can't show that GPUs talk, but it does run every NCCL call that training makes. An error in NCCL ends the
// process, so run this one on its own.
TEST(Nccl, PassesTheTrialExchange) {
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);  // As workers on one machine have it.
  const ProcessGroup alone;
  for (const bool in_16_bits : {false, true}) EXPECT_NO_THROW(TensorExchange::open(alone, test_gpu().id(), in_16_bits));
}

}  // namespace
}  // namespace nmt
