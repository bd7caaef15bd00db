#include "workers/neighbours.h"

#include <sched.h>
#include <unistd.h>

#include <array>

#include "base/random.h"
#include "workers/team.h"

namespace nmt {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Neighbours count_neighbours(const Team& team) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const Json own = {{"host", host_name()},
                    {"cores", hash_bytes({reinterpret_cast<const char*>(&cores), sizeof cores})}};
  Neighbours neighbours{0, 0};
  for (const Json& other : team.gather(own)) {
    neighbours.on_machine += other.at("host") == own.at("host") ? 1 : 0;
    neighbours.on_cores += other == own ? 1 : 0;
  }
  return neighbours;
}

}  // namespace nmt
