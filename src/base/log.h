#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Messages for people, on standard error. Control characters are escaped, so users' text stays text.
namespace nmt::log {

enum class Level : uint8_t { kInfo, kWarning, kError };

// Messages below this level are dropped.
inline Level lowest_level = Level::kInfo;

// Every worker but the first leaves out what it would only repeat: all messages at first, and after
// share_own_warnings() all but its warnings, which carry its number.
inline int worker = 0;
inline bool is_worker = false;
inline bool repeats_rank_zero = false;
inline void become_worker(int rank) {
  is_worker = true;
  repeats_rank_zero = (worker = rank) > 0;
}
inline void share_own_warnings() { repeats_rank_zero = false; }

// Line breaks in a message are indented, so that none of its lines can pass for a message of its own.
void write(std::string_view prefix, std::string_view message);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  if (lowest_level == Level::kInfo && worker == 0) write("", fmt::format(format, std::forward<Args>(args)...));
}

void write_warning(const std::string& message);

// The first few different ones that were written.
std::vector<std::string> first_warnings();

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  if (lowest_level == Level::kError || repeats_rank_zero) return;
  write_warning(fmt::format(format, std::forward<Args>(args)...));
}

// For what is noticed in each pass over a file.
void note_once(const std::string& message);
void warning_once(const std::string& message);

// Keeps back all but errors while it exists, for work whose messages will be given by a later run of it.
class Silence {
 public:
  Silence() : earlier_(std::exchange(lowest_level, Level::kError)) {}
  ~Silence() { lowest_level = earlier_; }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  Level earlier_;
};

// The terminal's width in columns, or 0 where standard error is no terminal or progress is not wanted.
int terminal_width();

// Keeps one line below the messages, redrawn in place; an empty one removes it. For terminals only.
void set_status_line(std::string line);

std::string escape_controls(std::string_view text);

}  // namespace nmt::log
