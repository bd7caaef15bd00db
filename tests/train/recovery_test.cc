#include "support/toy_runs.h"

namespace nmt {
namespace {

class Recovery : public ToyRuns {
 protected:
  using Rule = std::function<bool(int64_t step, const std::string& phase)>;

  // Asks `should_fail` about every tensor allocation of the run.
  void train_failing(const std::string& run, const Settings& settings, const Rule& should_fail) {
    step_ = 0;
    phase_.clear();
    cpu_arena().set_failure_hook([this, should_fail] { return should_fail(step_, phase_); });
    train_with_eval(run, settings, [&](int64_t step, std::string_view phase) {
      step_ = step;
      phase_ = phase;
    });
    cpu_arena().set_failure_hook({});
  }

 private:
  int64_t step_ = 0;
  std::string phase_;
};

TEST_F(Recovery, MemoryNeverChangesThePairsOrTheLossCurve) {
  const Settings schedule = {"params={decay_type: WarmupHoldDecay, decay_params: {warmup_steps: 2}}"};
  train("roomy", schedule);
  train("searched", schedule + Settings{"train={batch_size: 0, memory_limit: 1.5MiB, recompute: false}"});
  train("recomputing", schedule + Settings{"train={batch_size: 0, memory_limit: 1.2MiB, recompute: true}"});
  train("too large by hand", schedule + Settings{"train.memory_limit=1.2MiB"});
  int64_t failed_step = 0;
  train_failing("always short", schedule, [&](int64_t step, const std::string& phase) {
    return phase == "backward" && std::exchange(failed_step, step) != step;
  });
  EXPECT_EQ(series("always short", "oom", "step").size(), 10);
  EXPECT_FALSE(series("too large by hand", "oom", "step").empty());
  for (const char* run : {"searched", "recomputing", "too large by hand", "always short"}) {
    EXPECT_GT(series(run, "train", "micro_batches").at(4), 1) << run;
    expect_same_training(run, "roomy");
  }
}

TEST_F(Recovery, AnyOneFailedAllocationLeavesTheCleanRunsWeights) {
  write_pairs("train", 24);
  const Settings recipe = {"model.num_layers=1", "train={max_step: 3, batch_size: 60}",
                           "params={optimizer_params: {epsilon: 1e-3}, minimum_decoding_length: 4}"};
  train("start", recipe + Settings{"params.learning_rate=0"});
  std::map<std::string, int> allocations;
  train_failing("clean", recipe, [&](int64_t, const std::string& phase) { return ++allocations[phase] < 0; });
  const Tensor start = weights("start");
  const Tensor moved = weights("clean").sub(start);
  const std::string predictions = read_file(folder("clean") / "eval/predictions.txt.3");

  const int trials = std::getenv("NMT_TRAIN_TEST_FULL") != nullptr ? 100 : 20;
  for (const std::string phase : {"forward", "backward", "evaluation"}) {
    ASSERT_GT(allocations[phase], 100);
    for (int trial = 0; trial < trials; ++trial) {
      const int chosen = trial * (allocations[phase] - 1) / (trials - 1);
      SCOPED_TRACE(fmt::format("allocation {} of the {} phase", chosen, phase));
      int seen = 0;
      train_failing("failing", recipe,
                    [&](int64_t, const std::string& now) { return now == phase && seen++ == chosen; });
      ASSERT_THAT(series<std::string>("failing", "oom", "phase"), ElementsAre(phase));
      ASSERT_LT(relative_error(weights("failing").sub(start), moved), 1e-3);
      ASSERT_EQ(read_file(folder("failing") / "eval/predictions.txt.3"), predictions);
      ASSERT_NEAR(series<double>("failing", "eval", "loss").at(0), series<double>("clean", "eval", "loss").at(0), 1e-4);
      expect_same_training("failing", "clean");
      remove_all(folder("failing"));
    }
  }

  // The same three updates by hand, whole and with one pair dropped, show that the tolerance above would notice.
  for (const int64_t dropped : {0, 1}) {
    const Config settings = config("by hand", recipe);
    const Device device(options.device);
    const TrainingInputs inputs = prepare_training(settings, options, 1);
    TrainableModel trainable = make_trainable(device, inputs.model, settings, at::kFloat);
    trainable.allocate_weights();
    trainable.enter_stage({});
    trainable.model().parameters().initialize(kDefaultSeed);
    UpdateStream updates(inputs.corpus, kDefaultSeed, {300}, {});
    for (int64_t step = 1; step <= 3; ++step) {
      const Batch batch = updates.next().batch;
      trainable.accumulate(batch.slice({0, batch.size() - (step == 2 ? dropped : 0)}),
                           derive_key(derive_key(kDefaultSeed, "dropout"), step), {std::ssize(batch.labels)},
                           Retention::kUsual);
      trainable.step(0.002, {});
    }
    const double error = relative_error(values_of(trainable.model().parameters()).sub(start), moved);
    EXPECT_TRUE(dropped == 0 ? error < 1e-3 : error > 5e-3) << error;
  }
}

TEST_F(Recovery, TheOptimizerStepAndSavingAllocateNoTensorMemory) {
  std::map<std::string, int> allocations;
  train_failing("run",
                {"params.optimizer_params.global_clipnorm=0.1", "params.optimizer=Muon",
                 "train={save_checkpoints_steps: 2, precision: float16, moving_average_decay: 0.9}"},
                [&](int64_t, const std::string& phase) { return ++allocations[phase] < 0; });
  EXPECT_GT(allocations["backward"], 0);
  EXPECT_EQ(allocations["optimizer"], 0);
  EXPECT_EQ(allocations["save"], 0);
  EXPECT_TRUE(exists(checkpoint_folder(folder("run"), 2)));
}

TEST_F(Recovery, EndlessShortageSavesNamesThePhaseAndCanBeResumed) {
  const std::string message = refusal<RunError>([&] {
    train_failing("run", {}, [](int64_t step, const std::string& phase) { return step == 6 && phase == "backward"; });
  });
  cpu_arena().set_failure_hook({});
  EXPECT_THAT(message,
              AllOf(HasSubstr("backward phase of step 6"), HasSubstr("source and"), HasSubstr("Step 5 is saved")));
  EXPECT_LE(series("run", "oom", "step").size(), 12);
  train("run");
  EXPECT_EQ(series("run", "train", "batch_size").back(), 300) << "a new start shouldn't inherit the failed attempts";
  train("clean");
  EXPECT_TRUE(saved("run") == saved("clean"));
}

TEST_F(Recovery, TheSizeGrowsBackAndAResumeFollowsTheSamePath) {
  const auto short_at_step_2 = [](int64_t step, std::string_view phase) {
    if (phase == "forward") cpu_arena().set_limit(step == 2 ? 1'300'000 : 100'000'000);
  };
  train("unbroken", {"train.max_step=50"}, short_at_step_2);
  const auto sizes = series("unbroken", "train", "batch_size");
  EXPECT_LT(sizes.at(1), 100);
  EXPECT_EQ(sizes.back(), 300);
  train("resumed", {"train.max_step=13"}, short_at_step_2);
  train("resumed", {"train.max_step=50"});
  EXPECT_TRUE(saved("resumed") == saved("unbroken"));
}

TEST_F(Recovery, RetriesAreCountedAndFrequentOnesTrimTheBatch) {
  // Leaves a hole too small for the next block, as fragmentation does, so that the arena must release pages.
  const auto fragment = [](int64_t, std::string_view phase) {
    if (phase != "optimizer") return;
    Arena& arena = cpu_arena();
    const int64_t room = arena.limit() - arena.stats().live_bytes;
    void* hole = arena.allocate(room / 2);
    void* wall = arena.allocate(room / 4);
    arena.free(hole);
    arena.free(arena.allocate(room * 2 / 3));
    arena.free(wall);
  };
  train("roomy");
  train("run", {"train.memory_limit=16MiB"}, fragment);
  EXPECT_THAT(series("run", "train", "allocator_retries"), testing::Each(1));
  EXPECT_TRUE(series("run", "oom", "step").empty());
  const auto sizes = series("run", "train", "batch_size");
  EXPECT_EQ(sizes.at(3), 300);
  EXPECT_LT(sizes.at(4), 300);
  expect_same_training("run", "roomy");
}

TEST_F(Recovery, EvaluationAndTranslationSplitWhatDoesNotFit) {
  write_pairs("valid", 300);
  train_with_eval("roomy");
  train_with_eval("tight", {"train.memory_limit=3MiB", "params.beam_width=2"});
  EXPECT_THAT(series<std::string>("tight", "oom", "phase"), testing::Contains("evaluation"));
  EXPECT_NEAR(series<double>("tight", "eval", "loss").at(0), series<double>("roomy", "eval", "loss").at(0), 1e-4);
  run_infer(config("roomy", {"train.memory_limit=400KiB"}), options, scratch.path() / "valid.src",
            scratch.path() / "out");
  EXPECT_EQ(read_file(scratch.path() / "out"), read_file(folder("roomy") / "eval/predictions.txt.10"));
}

TEST_F(Recovery, AValidationLineThatCannotFitIsFoundBeforeStepOne) {
  std::string line;
  for (int word = 0; word < 500; ++word) line += "w5 ";
  scratch.write("valid.src", line);
  scratch.write("valid.tgt", line);
  EXPECT_THAT(refusal([&] { train_with_eval("run", {"train.memory_limit=1.2MiB", "params.beam_width=5"}); }),
              HasSubstr("valid.src"));
  EXPECT_EQ(train_with_eval("run", {"train.memory_limit=2MiB", "params.beam_width=5"}), 0);
}

}  // namespace
}  // namespace nmt
