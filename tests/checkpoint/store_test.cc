#include "checkpoint/store.h"

#include "support/scratch.h"

namespace nmt {
namespace {

class Store : public testing::Test {
 protected:
  void save(int64_t step) const {
    write_checkpoint(scratch.path(), step, "{}", [](const Path& folder) {
      write_file(folder / kWeightsFile, "weights");
      write_file(folder / kModelConfigFile, "");
    });
  }

  int64_t latest() const { return open_checkpoint(scratch.path()).step; }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(scratch.path())) found.insert(entry.path().filename());
    return found;
  }

  Scratch scratch;
};

TEST_F(Store, PruningKeepsTheNewestTheBestAndOtherPeoplesFiles) {
  for (const int64_t step : {5, 10, 20, 100}) save(step);
  scratch.write("ckpt-1/state.json", R"({"step": 1})");
  scratch.write("ckpt-10.copy/state.json", "");
  prune_checkpoints(scratch.path(), 2, {5});
  EXPECT_THAT(names(), ElementsAre("ckpt-1", "ckpt-10.copy", "ckpt-100", "ckpt-20", "ckpt-5"));
  EXPECT_EQ(latest(), 100);
}

TEST_F(Store, PruningSparesOneThatIsBeingReadOrHoldsAUsersFile) {
  for (const int64_t step : {1, 2, 3, 4}) save(step);
  scratch.write("ckpt-1/test.out", "translations");
  const Checkpoint read = open_checkpoint(scratch.path() / "ckpt-2");
  prune_checkpoints(scratch.path(), 1);
  EXPECT_THAT(names(), ElementsAre("ckpt-1", "ckpt-2", "ckpt-4"));
  read.release();
  prune_checkpoints(scratch.path(), 1);
  EXPECT_THAT(names(), ElementsAre("ckpt-1", "ckpt-4"));
}

TEST_F(Store, AStopTakesNoPlaceAndGoesOnceThereIsANewerCheckpoint) {
  for (const int64_t step : {10, 20, 25}) save(step);
  prune_checkpoints(scratch.path(), 2, {}, {25});
  EXPECT_THAT(names(), ElementsAre("ckpt-10", "ckpt-20", "ckpt-25"));
  save(30);
  prune_checkpoints(scratch.path(), 2, {}, {25});
  EXPECT_THAT(names(), ElementsAre("ckpt-20", "ckpt-30"));
}

TEST_F(Store, ADamagedCheckpointIsSkippedAndKept) {
  save(1);
  save(2);
  scratch.write("ckpt-2/model.safetensors", "Weights");
  EXPECT_EQ(latest(), 1);
  set_aside_checkpoints_after(scratch.path(), 1);
  EXPECT_THAT(names(), ElementsAre("ckpt-1", "ckpt-2.damaged"));
  scratch.write("ckpt-1/state.json", "{");
  EXPECT_THAT(refusal([&] { latest(); }), HasSubstr("ckpt-1' is damaged"));
}

TEST_F(Store, AChangedStateOrALinkIsDamage) {
  for (const int64_t step : {1, 2, 3}) save(step);
  std::string state = read_file(scratch.path() / "ckpt-3/state.json");
  scratch.write("ckpt-3/state.json", state.replace(state.find("\"step\": 3"), 9, "\"step\": 7"));
  EXPECT_EQ(latest(), 2);
  create_symlink(scratch.write("outside", "{}"), scratch.path() / "ckpt-2/tokenizer.json");
  EXPECT_EQ(latest(), 1);
  scratch.write("ckpt-1/state.json",
                R"({"format_version": 1, "step": 1, "training": {}, "crc32": {"../outside": 2745614147}})");
  EXPECT_THAT(refusal([&] { latest(); }), HasSubstr("../outside is missing"));
}

TEST_F(Store, OtherTrainersFoldersAreRefused) {
  for (const std::string name : {"model.ckpt-5.index", "model_step_10.pt", "step_10/config.json", "model.iter5.npz",
                                 "checkpoint_last.pt", "checkpoint-500/config.json", "ckpt-5/weights.bin"}) {
    const Scratch other;
    other.write(name, "");
    EXPECT_THAT(refusal([&] { refuse_foreign_checkpoints(other.path()); }), HasSubstr(name.substr(0, name.find('/'))));
  }
  save(1);
  scratch.write("notes.pt", "");
  EXPECT_NO_THROW(refuse_foreign_checkpoints(scratch.path()));
}

TEST_F(Store, AFailedSaveLeavesNothingBehind) {
  save(1);
  EXPECT_THAT(refusal<RunError>([&] {
                write_checkpoint(scratch.path(), 2, "{}", [](const Path&) { write_file("/dev/full", "x"); });
              }),
              HasSubstr("No space left"));
  EXPECT_THAT(names(), ElementsAre("ckpt-1"));
}

TEST_F(Store, ANewerFormatIsRefusedRatherThanSkipped) {
  save(1);
  scratch.write("ckpt-2/state.json", R"({"format_version": 99})");
  EXPECT_THAT(refusal([&] { latest(); }), HasSubstr("Update nmt-train"));
}

}  // namespace
}  // namespace nmt
