#include "runtime/system_memory.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/units.h"

namespace nmt {
namespace {

// The number after `label` at the start of a line; with no label, the file's first word.
std::optional<int64_t> read_number(const Path& file, const std::string& label = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    int64_t number = 0;
    if (line.starts_with(label) && std::istringstream(line.substr(label.size())) >> number) return number;
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* inactive_cache;  // These two count as used, but give way.
  const char* active_cache;
};

constexpr CgroupFiles kVersion1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                "total_inactive_file ", "total_active_file "};
constexpr CgroupFiles kVersion2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file ", "active_file "};

// Any ancestor's limit binds too.
int64_t room_in_cgroup(const Path& root, const CgroupFiles& files, const Path& group) {
  int64_t room = INT64_MAX;
  for (Path level = group.relative_path();; level = level.parent_path()) {
    const Path folder = root / files.mount / level;
    if (const auto limit = read_number(folder / files.limit)) {
      const int64_t cache = read_number(folder / "memory.stat", files.inactive_cache).value_or(0) +
                            read_number(folder / "memory.stat", files.active_cache).value_or(0);
      room = std::min(room, *limit - std::max<int64_t>(0, read_number(folder / files.usage).value_or(0) - cache));
    }
    if (level.empty()) return room;
  }
}

}  // namespace

int64_t available_system_memory(const Path& root) {
  const auto kilobytes = read_number(root / "proc/meminfo", "MemAvailable:");
  int64_t available = kilobytes ? *kilobytes * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // ID:CONTROLLERS:PATH
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    available =
        std::min(available, room_in_cgroup(root, controllers.empty() ? kVersion2 : kVersion1, line.substr(second + 1)));
  }
  return std::max<int64_t>(available, 0);
}

int64_t less_system_reserve(int64_t bytes) { return bytes - std::min(bytes / 2, std::max(512 * kMiB, bytes / 10)); }

void share_heap_if_addresses_are_limited() {
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
}

}  // namespace nmt
