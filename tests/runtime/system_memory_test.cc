#include "runtime/system_memory.h"

#include "base/units.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(SystemMemory, TheTightestOfRamAndControlGroupsBinds) {
  const Scratch root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  EXPECT_EQ(available_system_memory(root.path()), 8000 * 1024);
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  root.write("sys/fs/cgroup/jobs/memory.max", "5000\n");
  root.write("sys/fs/cgroup/jobs/memory.current", "3000\n");
  root.write("sys/fs/cgroup/jobs/memory.stat", "anon 2000\ninactive_file 700\nactive_file 300\n");
  EXPECT_EQ(available_system_memory(root.path()), 3000);
  root.write("proc/self/cgroup", "5:cpu:/\n4:memory:/old\n");
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
  EXPECT_EQ(available_system_memory(root.path()), 700);
}

}  // namespace
}  // namespace nmt
