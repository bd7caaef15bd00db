// The trace, which has a line of tab-separated fields for each call, and the NVTX ranges that divide it.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "libraries/simulator.h"

namespace simulator {
namespace {

FILE* trace_file() {
  static FILE* const file = []() -> FILE* {
    std::string path = text_setting("GPU_SIM_TRACE");
    if (const size_t at = path.find("%p"); at != std::string::npos) path.replace(at, 2, std::to_string(getpid()));
    return path.empty() ? nullptr : std::fopen(path.c_str(), "we");
  }();
  return file;
}

// Flushed, since a process may end without flushing.
void write_line(FILE* file, const char* start, const char* format, va_list arguments) {
  std::fputs(start, file);
  std::vfprintf(file, format, arguments);
  std::fputc('\n', file);
  std::fflush(file);
}

struct OpenRanges : std::vector<std::string> {};

// With the calling thread's CPU time, in microseconds.
void trace_range(const char* kind, const std::string& name, long number) {
  if (trace_file() == nullptr) return;
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  std::fprintf(trace_file(), "%s\t%s\t%ld\t%ld\n", kind, name.c_str(), number,
               now.tv_sec * 1000000 + now.tv_nsec / 1000);
}

int push_range(const nvtxEventAttributes_t* range) {
  LOCKED;
  trace_range("push", the<OpenRanges>().emplace_back(range->message.ascii), range->payload.llValue);
  return the<OpenRanges>().size() - 1;
}

int pop_range() {
  LOCKED;
  OpenRanges& ranges = the<OpenRanges>();
  if (ranges.empty()) return -1;
  trace_range("pop", ranges.back(), 0);
  ranges.pop_back();
  return ranges.size();
}

}  // namespace

bool is_in_range(std::string_view name) { return std::ranges::count(the<OpenRanges>(), name) > 0; }

bool is_tracing() {
  static const bool answer = trace_file() != nullptr && setting("GPU_SIM_RANGES_ONLY", 0) == 0;
  return answer;
}

void trace(const char* format, ...) {
  if (!is_tracing()) return;
  LOCKED;
  va_list arguments;
  va_start(arguments, format);
  write_line(trace_file(), "", format, arguments);
  va_end(arguments);
}

void complain(const char* format, ...) {
  LOCKED;
  for (FILE* file : {stderr, trace_file()}) {
    if (file == nullptr) continue;
    va_list arguments;
    va_start(arguments, format);
    write_line(file, file == stderr ? "simulator: VIOLATION: " : "violation\t", format, arguments);
    va_end(arguments);
  }
}

}  // namespace simulator

// NVTX calls this in the library that NVTX_INJECTION64_PATH names, as it does a profiler's.
EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE_RangePushEx] = reinterpret_cast<NvtxFunctionPointer>(simulator::push_range);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(simulator::pop_range);
  return 1;
}

// The generated stubs end here, so that nothing falls through to NVIDIA's libraries unnoticed.
extern "C" void simulator_lacks(const char* name) {
  simulator::complain("%s is not implemented", name);
  std::abort();
}
