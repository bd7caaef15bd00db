#include "scoring/external_scorer.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/liveness.h"
#include "base/log.h"
#include "base/stop_signal.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "base/utf8.h"

namespace nmt {
namespace {

// In a process group of its own, so that all that it starts can be ended with it.
pid_t start_scorer(std::vector<std::string> words, const Path& output) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw RunError("'{}' could not be started: {}", words.front(), std::generic_category().message(error));
  return child;
}

// False if a stop signal came, which ends the scorer.
bool wait_for_scorer(pid_t child, double seconds) {
  const Stopwatch stopwatch;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (StopSignal::received() != 0 || stopwatch.seconds() > seconds) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      if (StopSignal::received() != 0) return false;
      throw RunError("it took over {}, which is eval.external_scorer.timeout", format_seconds(seconds));
    }
    liveness::tick();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (WIFSIGNALED(status)) throw RunError("signal {} ended it", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) throw RunError("it ended with status {}", WEXITSTATUS(status));
  return true;
}

double last_number_in(std::string_view output) {
  output = output.substr(0, output.find_last_not_of(" \t\r\n") + 1);
  const std::string_view word = output.substr(output.find_last_of(" \t\n") + 1);
  double number = NAN;
  if (std::from_chars(word.begin(), word.end(), number).ptr != word.end() || !std::isfinite(number))
    throw RunError("its output ends with '{}', not with a number", word.substr(0, utf8::boundary_from(word, 40)));
  return number;
}

std::optional<double> score_in_a_folder(const ExternalScorerConfig& scorer, const Lines& sources,
                                        const Lines& translations, const Lines& references) {
  try {
    const ScratchFolder folder(new_temporary_folder());
    std::vector<std::string> words = scorer.command;
    for (const auto& [name, lines] :
         {std::pair{"sources", &sources}, {"translations", &translations}, {"references", &references}}) {
      write_file(words.emplace_back(folder.path / name), fmt::format("{}\n", fmt::join(*lines, "\n")));
    }
    if (!wait_for_scorer(start_scorer(words, folder.path / "output"), scorer.timeout_seconds)) return std::nullopt;
    return last_number_in(read_file(folder.path / "output", 64 * kMiB));
  } catch (const std::runtime_error& error) {
    log::warning("this evaluation has no score for {}: {}. Check eval.external_scorer.", scorer.name, error.what());
    return std::nullopt;
  }
}

}  // namespace

std::optional<double> run_external_scorer(const ExternalScorerConfig& scorer, const Lines& sources,
                                          const Lines& translations, const Lines& references) {
  if (StopSignal::exists()) return score_in_a_folder(scorer, sources, translations, references);
  // Outside training a signal ends the program, but only once the scorer and its files are gone.
  std::optional<StopSignal> catching(std::in_place);
  const std::optional<double> score = score_in_a_folder(scorer, sources, translations, references);
  const int signal = StopSignal::received();
  catching.reset();
  if (signal != 0) std::raise(signal);
  return score;
}

}  // namespace nmt
