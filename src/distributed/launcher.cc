#include "distributed/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/stop_signal.h"
#include "base/stopwatch.h"
#include "distributed/pmi_proxy.h"
#include "distributed/pmi_server.h"
#include "distributed/transport.h"

namespace nmt {
namespace {

constexpr int kMillisecondsBetweenLooks = 50;
constexpr double kSecondsToLeave = 10;  // Once one worker has left in good order.
constexpr auto kTimeToNameTheDead = std::chrono::seconds(2);

void check_system_call(int result) {
  if (result < 0) throw RunError("the workers could not be started: {}.", std::generic_category().message(errno));
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// The child keeps `descriptor`, if there is one, and gets the signal mask `mask`.
pid_t spawn(const Launch& launch, const Environment& environment, int descriptor, const sigset_t& mask) {
  std::vector<std::string> words = launch.words;
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> entries = pointers_to(variables);
  const pid_t parent = getpid();
  const pid_t child = fork();
  check_system_call(child);
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  if (descriptor >= 0) fcntl(descriptor, F_SETFD, 0);
  if (getppid() == parent) execve(launch.program.c_str(), arguments.data(), entries.data());
  _exit(127);
}

class Supervisor {
 public:
  Supervisor(int size, PmiProxy& scheduler) : pmi_(size), scheduler_(scheduler) {
    sigset_t stops;
    sigemptyset(&stops);
    for (const int number : StopSignal::signals()) sigaddset(&stops, number);
    check_system_call(signals_ = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK));
    sigprocmask(SIG_BLOCK, &stops, &usual_mask_);
    std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, no exit status would be kept.
  }

  ~Supervisor() {
    signal_all(SIGKILL);
    for (const Child& child : children_) {
      if (child.pid > 0) waitpid(child.pid, nullptr, 0);
      if (child.socket >= 0) close(child.socket);
    }
    pass_on_signals();
    close(signals_);
    sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
  }

  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  void start(const Launch& launch, const Placement& placement) {
    Environment environment = worker_environment(launch.environment, placement, launch.on_gpus);
    std::array<int, 2> sockets{-1, -1};
    if (launch.placements.size() > 1 || scheduler_.socket() >= 0) {
      check_system_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()));
      environment["PMI_FD"] = std::to_string(sockets[1]);
    }
    if (launch.placements.size() > 1) {
      environment["PMI_RANK"] = std::to_string(placement.rank);
      environment["PMI_SIZE"] = std::to_string(placement.size);
    }
    children_.push_back({placement.rank, spawn(launch, environment, sockets[1], usual_mask_), sockets[0]});
    if (sockets[1] >= 0) close(sockets[1]);
  }

  int wait() {
    std::optional<Stopwatch> since_first_left;
    int job_status = 0;
    while (std::ranges::any_of(children_, [](const Child& child) { return child.pid > 0; })) {
      serve();
      pass_on_signals();
      for (Child& child : children_) {
        if (scheduler_.holds_abort()) return report_abort(child.rank);
        int status = 0;
        if (child.pid <= 0 || waitpid(child.pid, &status, WNOHANG) <= 0) continue;
        const pid_t pid = std::exchange(child.pid, 0);
        if (scheduler_.socket() >= 0) serve();  // Its last words may be a request to abort.
        if (scheduler_.holds_abort()) return report_abort(child.rank);
        if (WIFSIGNALED(status)) return report_death(child.rank, pid, WTERMSIG(status));
        job_status = std::max(job_status, WEXITSTATUS(status));
        if (job_status != 0 && !pmi_.has_finalized(child.rank)) return job_status;  // It has said why.
        if (!since_first_left) since_first_left.emplace();
      }
      if (since_first_left && since_first_left->seconds() > kSecondsToLeave) break;
    }
    return job_status;
  }

 private:
  struct Child {
    int rank = 0;
    pid_t pid = 0;  // 0 once it has ended.
    int socket = -1;
  };

  void signal_all(int number) const {
    for (const Child& child : children_) {
      if (child.pid > 0) kill(child.pid, number);
    }
  }

  void pass_on_signals() {
    for (signalfd_siginfo received{}; read(signals_, &received, sizeof received) > 0;)
      signal_all(passed_signal_ = static_cast<int>(received.ssi_signo));
  }

  void serve() {
    std::vector<pollfd> waiting(children_.size());
    std::ranges::transform(children_, waiting.begin(), [](const Child& child) { return pollfd{child.socket, POLLIN}; });
    waiting.push_back({scheduler_.socket(), POLLIN});
    poll(waiting.data(), waiting.size(), kMillisecondsBetweenLooks);
    if (waiting.back().revents != 0) scheduler_.pass_reply(children_.front().socket);
    for (size_t i = 0; i < children_.size(); ++i) {
      if (waiting[i].revents == 0) continue;
      std::array<char, 4096> buffer{};
      const ssize_t count = read(children_[i].socket, buffer.data(), buffer.size());
      if (count <= 0) close(std::exchange(children_[i].socket, -1));
      if (count > 0) answer(children_[i].rank, {buffer.data(), static_cast<size_t>(count)});
    }
  }

  void answer(int sender, std::string_view bytes) {
    if (scheduler_.socket() >= 0) return scheduler_.pass_request(bytes);
    if (children_.size() == 1) return;  // The scheduler has hung up.
    for (const auto& [rank, line] : pmi_.receive(sender, bytes))
      send(children_[rank].socket, line.data(), line.size(), MSG_NOSIGNAL);
  }

  // If another worker has died, its own supervisor says so and ends the job during this wait.
  static int report_abort(int rank) {
    std::this_thread::sleep_for(kTimeToNameTheDead);
    log::write("error: ",
               fmt::format("MPICH gave up in worker {}, for the reason above. Check the other machines and the "
                           "network. Saved checkpoints are unharmed.",
                           rank));
    return kStatusOfAbort;
  }

  int report_death(int rank, pid_t pid, int number) {
    pass_on_signals();
    if (number == passed_signal_ || number == SIGPIPE) return 128 + number;
    log::write("error: ", fmt::format("worker {} (process {}) was ended by signal {} ({}){}, so the job ends. Saved "
                                      "checkpoints are unharmed; the same command resumes from the last.",
                                      rank, pid, number, strsignal(number),
                                      number == SIGKILL ? ", which the system sends when it is out of memory" : ""));
    return kStatusOfAbort;
  }

  PmiServer pmi_;
  PmiProxy& scheduler_;
  std::vector<Child> children_;
  int signals_ = -1;
  int passed_signal_ = 0;
  sigset_t usual_mask_{};
};

}  // namespace

int run_workers(const Launch& launch) {
  PmiProxy scheduler = launch.placements.size() == 1 ? PmiProxy(launch.environment) : PmiProxy();
  Supervisor supervisor(launch.placements.front().size, scheduler);
  for (const Placement& placement : launch.placements) supervisor.start(launch, placement);
  const int status = supervisor.wait();
  if (status != kStatusOfAbort) return status;
  scheduler.abort_job();
  return 1;
}

}  // namespace nmt
