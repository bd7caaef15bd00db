#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace nmt {

// The input or configuration is wrong: exit status 2. The message names the file or key, and the remedy.
class UserError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The run cannot go on, for a reason that the message explains: exit status 1.
class RunError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Training can't go on just now, but its weights are sound. It saves them, and the same command resumes.
class Interruption : public RunError {
 public:
  using RunError::RunError;
};

// The model computes what is not a number. In training, its weights are no longer fit to save.
class Diverged : public RunError {
 public:
  using RunError::RunError;
};

// `what` is a result of a trained model, such as "a score".
inline Diverged not_a_number(std::string_view what) {
  return Diverged(
      "{} is not a number: the model has diverged, or it overflows in this precision. Use an earlier checkpoint, or "
      "train.precision: float32.",
      what);
}

// How an error ends the program.
struct Ending {
  int status = 0;
  std::string message;
};

Ending ending_of(const std::exception& error);

// Tells the launcher that a worker left by end_job(). The job's status is then 1.
constexpr int kStatusOfAbort = 70;

// Ends this process at once, and with it the job. Safe from any thread.
[[noreturn]] void end_job(const std::string& message);

}  // namespace nmt
