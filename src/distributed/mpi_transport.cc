#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/liveness.h"
#include "base/stopwatch.h"
#include "distributed/transport.h"

namespace nmt {
namespace {

// MPICH is loaded on demand: its transports install signal handlers and memory hooks as they load, which a process
// that trains alone shouldn't have. The names are that of MPICH's stable ABI, and Debian's for it.
void* mpi_library() {
  static void* const library = [] {
    for (const char* file : {"libmpi.so.12", "libmpich.so.12"}) {
      if (void* loaded = dlopen(file, RTLD_NOW | RTLD_GLOBAL)) return loaded;
    }
    throw UserError("several workers need MPICH, which could not be loaded: {}. Install it.", dlerror());
  }();
  return library;
}

// Such as NMT_MPI(Barrier)(MPI_COMM_WORLD).
#define NMT_MPI(name)                                                                                          \
  [] {                                                                                                         \
    static auto* const function = reinterpret_cast<decltype(&MPI_##name)>(dlsym(mpi_library(), "MPI_" #name)); \
    return function;                                                                                           \
  }()

float widen_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature.
void add_bfloat16(void* terms, void* sums, int* count, MPI_Datatype* /*type*/) {
  const std::span from(static_cast<const uint16_t*>(terms), *count);
  const std::span to(static_cast<uint16_t*>(sums), *count);
  for (size_t i = 0; i < to.size(); ++i) {
    const float sum = widen_bfloat16(from[i]) + widen_bfloat16(to[i]);
    const auto bits = std::bit_cast<uint32_t>(sum);
    to[i] = std::isnan(sum) ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;  // To the nearest even.
  }
}

// Through UCX, MPICH crashes when it sends to a worker that has died, and the blame would fall on the sender. So across
// machines, where nothing has set UCX_TLS, this chooses libfabric if MPICH was built with it.
void prefer_libfabric() {
  std::string version(MPI_MAX_LIBRARY_VERSION_STRING, 0);
  int length = 0;
  NMT_MPI(Get_library_version)(version.data(), &length);
  if (std::getenv("UCX_TLS") == nullptr && version.find("ch4:ucx ofi") != std::string::npos)
    setenv("MPIR_CVAR_CH4_NETMOD", "ofi", /*replace=*/0);
}

constexpr int kHeartbeatsToBlame = 4;

class MpiTransport final : public Transport {
 public:
  MpiTransport(const Placement& placement, Watchdog& watchdog, double seconds_between_heartbeats)
      : placement_(placement), watchdog_(watchdog), seconds_between_heartbeats_(seconds_between_heartbeats) {
    int threading = 0;
    int size = 0;
    prefer_libfabric();
    NMT_MPI(Init_thread)(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
    NMT_MPI(Comm_size)(MPI_COMM_WORLD, &size);
    if (size != placement.size) {
      NMT_MPI(Finalize)();
      throw UserError(
          "{} workers were started, but MPICH sees {}. Start them with MPICH's mpiexec, or with srun --mpi=pmi2.",
          placement.size, size);
    }
    if (threading != MPI_THREAD_MULTIPLE) throw UserError("this MPICH was built without threads. Install another.");
    NMT_MPI(Comm_set_errhandler)(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    NMT_MPI(Op_create)(add_bfloat16, /*commute=*/1, &add_bfloat16_);
    heartbeats_ = std::thread([this] { exchange_heartbeats(); });
  }

  std::vector<std::string> all_gather(const std::string& message) override {
    const liveness::Pause waiting;
    const int size = static_cast<int>(message.size());
    std::vector<int> sizes(placement_.size);
    MPI_Request request = MPI_REQUEST_NULL;
    check(NMT_MPI(Iallgather)(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request));
    wait_for(request, /*may_sleep=*/true);
    std::vector<int> starts(sizes.size() + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    std::string all(starts.back(), 0);
    check(NMT_MPI(Iallgatherv)(message.data(), size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                               MPI_COMM_WORLD, &request));
    wait_for(request, /*may_sleep=*/true);
    std::vector<std::string> messages(sizes.size());
    for (size_t rank = 0; rank < sizes.size(); ++rank) messages[rank] = all.substr(starts[rank], sizes[rank]);
    return messages;
  }

  void all_reduce(void* values, int count, Element element) override {
    const MPI_Datatype type = std::array{MPI_FLOAT, MPI_DOUBLE, MPI_UINT16_T}[static_cast<size_t>(element)];
    MPI_Request request = MPI_REQUEST_NULL;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is one.
    check(NMT_MPI(Iallreduce)(MPI_IN_PLACE, values, count, type,
                              element == Element::kBfloat16 ? add_bfloat16_ : MPI_SUM, MPI_COMM_WORLD, &request));
    wait_for(request, /*may_sleep=*/false);
  }

  void broadcast(void* bytes, int count) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(NMT_MPI(Ibcast)(bytes, count, MPI_BYTE, 0, MPI_COMM_WORLD, &request));
    wait_for(request, /*may_sleep=*/false);
  }

  void close() override {
    is_leaving_ = true;
    {
      const liveness::Pause waiting;
      heartbeats_.join();
    }
    NMT_MPI(Op_free)(&add_bfloat16_);
    NMT_MPI(Finalize)();
  }

 private:
  enum Tag : uint8_t { kAlive, kLeaving };

  // MPI's errors don't say whose fault they are, but after a few heartbeats the silence does.
  void check(int result) const {
    if (result == MPI_SUCCESS) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(kHeartbeatsToBlame * seconds_between_heartbeats_));
    end_job(watchdog_.explain_broken_link((kHeartbeatsToBlame - 1) * seconds_between_heartbeats_));
  }

  bool is_done(MPI_Request& request) const {
    int done = 0;
    check(NMT_MPI(Test)(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }

  // MPI's own waits spin, and would take a core from the worker that is being waited for.
  void wait_for(MPI_Request& request, bool may_sleep) const {
    constexpr double kSpinSeconds = 2e-4;
    constexpr double kLongestSleep = 5e-3;
    for (const Stopwatch waited; !is_done(request);) {
      if (may_sleep && waited.seconds() > kSpinSeconds) {
        std::this_thread::sleep_for(std::chrono::duration<double>(std::min(kLongestSleep, waited.seconds() / 50)));
      } else {
        std::this_thread::yield();
      }
    }
    liveness::tick();
  }

  // Empty messages between every two workers. Each one's last is kLeaving, so none is on its way at the end.
  // Errors are passed over: a broken connection is a silent one.
  void exchange_heartbeats() {
    struct Peer {
      int rank = 0;
      MPI_Request sent = MPI_REQUEST_NULL;
      bool was_told = false;
      bool has_left = false;
    };
    std::vector<Peer> peers;
    for (int rank = 0; rank < placement_.size; ++rank) {
      if (rank != placement_.rank) watchdog_.hear_from(peers.emplace_back(Peer{rank}).rank);
    }
    const auto is_over = [](const Peer& peer) {
      return peer.has_left && peer.was_told && peer.sent == MPI_REQUEST_NULL;
    };
    while (!std::ranges::all_of(peers, is_over)) {
      for (Peer& peer : peers) {
        int done = 0;
        NMT_MPI(Test)(&peer.sent, &done, MPI_STATUS_IGNORE);
        if (done != 0 && !peer.was_told) {
          peer.was_told = is_leaving_;
          NMT_MPI(Isend)(nullptr, 0, MPI_BYTE, peer.rank, peer.was_told ? kLeaving : kAlive, MPI_COMM_WORLD,
                         &peer.sent);
        }
        peer.has_left = peer.has_left || listen_to(peer.rank);
      }
      for (const Stopwatch slept; slept.seconds() < seconds_between_heartbeats_;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        if (is_leaving_) break;
      }
    }
  }

  // True if that worker has left.
  bool listen_to(int rank) {
    MPI_Status status{};
    for (int found = 0;
         NMT_MPI(Iprobe)(rank, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status) == MPI_SUCCESS && found != 0;) {
      NMT_MPI(Recv)(nullptr, 0, MPI_BYTE, rank, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      watchdog_.hear_from(rank);
      if (status.MPI_TAG != kLeaving) continue;
      watchdog_.stop_watching(rank);
      return true;
    }
    return false;
  }

  Placement placement_;
  Watchdog& watchdog_;
  double seconds_between_heartbeats_;
  MPI_Op add_bfloat16_ = MPI_OP_NULL;
  std::atomic<bool> is_leaving_ = false;
  std::thread heartbeats_;
};

#undef NMT_MPI

}  // namespace

bool has_mpi() { return true; }

std::unique_ptr<Transport> open_transport(const Placement& placement, Watchdog& watchdog,
                                          double seconds_between_heartbeats) {
  return std::make_unique<MpiTransport>(placement, watchdog, seconds_between_heartbeats);
}

}  // namespace nmt
