#include "distributed/placement.h"

#include "distributed/launcher.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// What real child processes find in CUDA_VISIBLE_DEVICES.
std::vector<std::string> gpus_seen(const std::vector<Placement>& placements, bool on_gpus, Environment environment) {
  const Scratch scratch;
  environment["FOLDER"] = scratch.path();
  const std::string script = R"(printf %s "${CUDA_VISIBLE_DEVICES-unset}" >"$FOLDER/$NMT_TRAIN_WORKER")";
  EXPECT_EQ(run_workers({"/bin/sh", {"sh", "-c", script}, environment, placements, on_gpus}), 0);
  std::vector<std::string> gpus;
  gpus.reserve(placements.size());
  for (const Placement& placement : placements)
    gpus.push_back(read_file(scratch.path() / std::to_string(placement.rank)));
  return gpus;
}

std::vector<std::string> gpus_of_local_workers(int count, bool on_gpus, const Environment& environment) {
  return gpus_seen(local_placements(count, on_gpus, environment), on_gpus, environment);
}

std::string gpu_of_scheduled_worker(const Environment& environment) {
  return gpus_seen({placement_by_scheduler(environment).value_or(Placement{})}, true, environment).front();
}

TEST(Placement, EachChildSeesOneGpuOfTheUsersList) {
  EXPECT_THAT(gpus_of_local_workers(3, true, {}), ElementsAre("0", "1", "2"));
  const Environment listed = {{"CUDA_VISIBLE_DEVICES", "3, GPU-8a1f,1"}};
  EXPECT_THAT(gpus_of_local_workers(2, true, listed), ElementsAre("3", "GPU-8a1f"));
  EXPECT_THAT(gpus_of_local_workers(2, false, listed), ElementsAre("", ""));
  for (const char* list : {"", "2", "0,-1,1"}) {
    EXPECT_THAT(refusal([&] { local_placements(2, true, {{"CUDA_VISIBLE_DEVICES", list}}); }),
                HasSubstr("Change one of the two"));
  }
}

TEST(Placement, AScheduledWorkerTakesTheGpuOfItsPlaceOnItsMachine) {
  Environment mpiexec = {{"PMI_RANK", "5"}, {"PMI_SIZE", "8"}, {"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "4"}};
  EXPECT_EQ(gpu_of_scheduled_worker(mpiexec), "1");
  Environment srun = {{"SLURM_PROCID", "3"}, {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_LOCALID", "1"}};
  srun["CUDA_VISIBLE_DEVICES"] = "4,6";
  EXPECT_EQ(gpu_of_scheduled_worker(srun), "6");
  srun["CUDA_VISIBLE_DEVICES"] = "0";  // With --gpus-per-task.
  EXPECT_EQ(gpu_of_scheduled_worker(srun), "0");
}

TEST(Placement, ABatchScriptOrASingleTaskIsNoJob) {
  EXPECT_FALSE(placement_by_scheduler({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_LOCALID", "0"}}));
  EXPECT_FALSE(placement_by_scheduler({{"PMI_RANK", "0"}, {"PMI_SIZE", "1"}, {"MPI_LOCALRANKID", "0"}}));
}

TEST(Placement, OneMachineStaysOffTheNetworkUnlessTheUserSaysOtherwise) {
  const Environment local = worker_environment({{"UCX_TLS", "tcp"}}, {0, 2, 0, true}, true);
  EXPECT_EQ(local.at("NCCL_SOCKET_IFNAME"), "lo");
  EXPECT_EQ(local.at("UCX_TLS"), "tcp");
  EXPECT_FALSE(worker_environment({}, {0, 2, 0, false}, true).contains("NCCL_SOCKET_IFNAME"));
}

}  // namespace
}  // namespace nmt
