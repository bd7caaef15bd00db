#include "distributed/placement.h"

#include <unistd.h>

#include <charconv>
#include <sstream>

#include "base/error.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";
constexpr const char* kWorkerRank = "NMT_TRAIN_WORKER";
constexpr const char* kWorkerCount = "NMT_TRAIN_WORKERS";

struct SchedulerVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
  const char* machines;
};

// MPICH's mpiexec comes first, since inside a Slurm job it has srun start its helpers.
const std::vector<SchedulerVariables> kSchedulers = {
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", ""},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", ""},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", "SLURM_STEP_NUM_NODES"},
};

// Shared memory for data, and loopback for whatever still wants a socket.
const Environment kOneMachineSettings = {
    {"UCX_TLS", "self,sm"},       {"FI_TCP_IFACE", "lo"},   {"FI_SOCKETS_IFACE", "lo"},
    {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}, {"NCCL_RAS_ENABLE", "0"},
};

std::optional<int> number_in(const Environment& environment, const char* name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return std::nullopt;
  const std::string& text = found->second;
  int number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number >= 0 ? std::optional(number) : std::nullopt;
}

// Absent if the user has set no list. As in CUDA, a list ends at an empty or negative entry.
std::optional<std::vector<std::string>> listed_gpus(const Environment& environment) {
  if (!environment.contains(kVisibleGpus)) return std::nullopt;
  std::string list = environment.at(kVisibleGpus);
  std::erase(list, ' ');
  std::vector<std::string> gpus;
  std::istringstream entries(list);
  for (std::string gpu; std::getline(entries, gpu, ',') && !gpu.empty() && gpu.front() != '-';) gpus.push_back(gpu);
  return gpus;
}

std::string gpu_of(int local_rank, const Environment& environment) {
  const auto gpus = listed_gpus(environment);
  if (!gpus) return std::to_string(local_rank);
  if (gpus->size() == 1) return gpus->front();  // The scheduler has given each task a GPU of its own.
  return local_rank < std::ssize(*gpus) ? (*gpus)[local_rank] : "";
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<Placement> placement_by_scheduler(const Environment& environment) {
  for (const SchedulerVariables& names : kSchedulers) {
    const auto rank = number_in(environment, names.rank);
    const auto size = number_in(environment, names.size);
    const auto local_rank = number_in(environment, names.local_rank);
    if (!rank || !size || !local_rank) continue;
    if (*size < 2) break;
    return Placement{*rank, *size, *local_rank,
                     number_in(environment, names.local_size) == size || number_in(environment, names.machines) == 1};
  }
  return std::nullopt;
}

std::optional<Placement> placement_as_worker(const Environment& environment) {
  const auto rank = number_in(environment, kWorkerRank);
  const auto size = number_in(environment, kWorkerCount);
  return rank && size ? std::optional(Placement{*rank, *size}) : std::nullopt;
}

std::vector<Placement> local_placements(int count, bool on_gpus, const Environment& environment) {
  if (const auto gpus = listed_gpus(environment); on_gpus && gpus && std::ssize(*gpus) < count) {
    throw UserError("--num_gpus is {}, but CUDA_VISIBLE_DEVICES ('{}') lists {}. Change one of the two.", count,
                    environment.at(kVisibleGpus), count_of(std::ssize(*gpus), "GPU"));
  }
  std::vector<Placement> placements(count);
  for (int rank = 0; rank < count; ++rank) placements[rank] = {rank, count, rank};
  return placements;
}

// Between GPUs without peer access, as most GeForces are, NCCL shares host memory with calls that these drivers refuse.
// Without them it uses /dev/shm.
Environment with_nccl_settings_for(const std::string& driver, Environment environment) {
  if (!driver.empty() && std::stoi(driver) < 13) environment.emplace("NCCL_CUMEM_HOST_ENABLE", "0");
  return environment;
}

Environment worker_environment(Environment environment, const Placement& placement, bool on_gpus) {
  environment[kVisibleGpus] = on_gpus ? gpu_of(placement.local_rank, environment) : "";
  environment[kWorkerRank] = std::to_string(placement.rank);
  environment[kWorkerCount] = std::to_string(placement.size);
  environment.emplace("UCX_DEBUG_SIGNO", "0");  // Or UCX takes SIGHUP for itself.
  environment.emplace("UCX_MEM_EVENTS", "no");  // It would patch mmap and madvise while other threads run.
  if (placement.on_one_machine) environment.insert(kOneMachineSettings.begin(), kOneMachineSettings.end());
  return environment;
}

}  // namespace nmt
