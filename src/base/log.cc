#include "base/log.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>

#include "base/utf8.h"

namespace nmt::log {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr size_t kMostWarningsKept = 30;

std::mutex output_mutex;
std::string status_line;
std::vector<std::string> warnings;

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

bool is_new(const std::string& message) {
  static std::set<std::string> given;
  const std::scoped_lock lock(output_mutex);
  return given.insert(message).second;
}

}  // namespace

std::string escape_controls(std::string_view text) {
  std::string escaped;
  for (size_t position = 0; position < text.size();) {
    const size_t start = position;
    const auto code_point = utf8::next(text, position);
    if (!code_point) {
      for (size_t i = start; i < position; ++i) escaped += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[i]));
    } else if (*code_point == U'\n') {
      escaped += "\n    ";
    } else if (*code_point < 0x20 || (*code_point >= 0x7f && *code_point < 0xa0)) {
      escaped += fmt::format("\\x{:02x}", static_cast<uint32_t>(*code_point));
    } else {
      escaped += text.substr(start, position - start);
    }
  }
  return escaped;
}

void write(std::string_view prefix, std::string_view message) {
  const std::scoped_lock lock(output_mutex);
  print(
      fmt::format("{}{}{}\n{}", status_line.empty() ? "" : kEraseLine, prefix, escape_controls(message), status_line));
}

void write_warning(const std::string& message) {
  write(worker > 0 ? fmt::format("warning: worker {}: ", worker) : "warning: ", message);
  const std::scoped_lock lock(output_mutex);
  if (warnings.size() < kMostWarningsKept && std::ranges::count(warnings, message) == 0) warnings.push_back(message);
}

std::vector<std::string> first_warnings() {
  const std::scoped_lock lock(output_mutex);
  return warnings;
}

void note_once(const std::string& message) {
  if (is_new(message)) info("Note: {}", message);
}

void warning_once(const std::string& message) {
  if (is_new(message)) warning("{}", message);
}

int terminal_width() {
  if (lowest_level != Level::kInfo || worker > 0) return 0;
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void set_status_line(std::string line) {
  const std::scoped_lock lock(output_mutex);
  if (line.empty() && status_line.empty()) return;
  status_line = std::move(line);
  print(fmt::format("{}{}", kEraseLine, status_line));
}

}  // namespace nmt::log
