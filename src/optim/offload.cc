#include "optim/offload.h"

#include <fmt/format.h>

#include "base/units.h"

namespace nmt {

std::string OffloadCost::describe() const {
  return fmt::format("{} cross the bus in an update. At 12 GB/s that adds an estimated {}{}", format_bytes(bus_bytes),
                     format_seconds(step_seconds),
                     gradient_seconds > 0
                         ? fmt::format(", and another {} overlap the computing", format_seconds(gradient_seconds))
                         : "");
}

std::string describe_offload(Offload offload, int64_t host_bytes) {
  return fmt::format(
      "{} {} of RAM",
      offload == Offload::kGradients ? "the optimizer's state and the gradients take" : "the optimizer's state takes",
      format_bytes(host_bytes));
}

}  // namespace nmt
