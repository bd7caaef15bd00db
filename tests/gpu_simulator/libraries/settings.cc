// The GPU_SIM_ variables, and the failures that they ask for.
#include <cstdlib>
#include <ranges>

#include "libraries/simulator.h"

namespace simulator {
namespace {

// GPU_SIM_FAIL=call:first:last:code. Calls count from 1, within the range GPU_SIM_FAIL_IN on the GPU GPU_SIM_FAIL_ON.
struct Injection {
  Injection() {
    const std::vector<std::string> parts = split(text_setting("GPU_SIM_FAIL"), ':');
    if (parts.empty()) return;
    if (parts.size() != 4) {
      complain("GPU_SIM_FAIL must be call:first:last:code");
      std::abort();
    }
    call = parts[0];
    first = std::stol(parts[1]);
    last = std::stol(parts[2]);
    code = std::stoi(parts[3]);
  }

  std::string call;
  long first = 0, last = 0, count = 0;
  int code = 0;
  std::string range = text_setting("GPU_SIM_FAIL_IN");
  long gpu = setting("GPU_SIM_FAIL_ON", -1);
};

}  // namespace

std::string text_setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

long setting(const char* name, long otherwise) {
  const std::string text = text_setting(name);
  return text.empty() ? otherwise : std::stol(text);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

// Self-tests always run, or they would fail, and the program would take other paths than it does on a real GPU.
bool is_executing() {
  static const bool always = setting("GPU_SIM_EXECUTE", 1) != 0;
  return always || is_in_range("self_test");
}

int injected(std::string_view call) {
  LOCKED;
  Injection& rule = the<Injection>();
  if (rule.call != call || (!rule.range.empty() && !is_in_range(rule.range))) return 0;
  if (rule.gpu >= 0 && rule.gpu != physical_gpu()) return 0;
  ++rule.count;
  if (rule.count < rule.first || rule.count > rule.last) return 0;
  trace("injected\t%s\t%d", rule.call.c_str(), rule.code);
  return rule.code;
}

bool is_dropped(std::string_view call) {
  static const char* const dropped = std::getenv("GPU_SIM_DROP");
  const std::string& range = the<Injection>().range;
  return dropped != nullptr && call == dropped && (range.empty() || is_in_range(range));
}

}  // namespace simulator
