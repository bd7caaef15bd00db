#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace nmt {

// What lies in the host's memory, rather than a GPU's. Each level includes the one before.
enum class Offload : uint8_t { kNone, kOptimizer, kGradients };
constexpr std::array<std::string_view, 3> kOffloadNames = {"none", "optimizer", "gradients"};

inline std::string name_of(Offload offload) { return std::string(kOffloadNames.at(static_cast<size_t>(offload))); }

// Of one update. The bytes are counted, and the seconds follow from the speeds of an ordinary PC.
struct OffloadCost {
  static constexpr double kBusBytesPerSecond = 12e9;
  static constexpr double kRamBytesPerSecond = 30e9;

  int64_t bus_bytes = 0;
  double step_seconds = 0;      // The GPU waits for these.
  double gradient_seconds = 0;  // These run beside backward.

  std::string describe() const;
};

// Such as "the optimizer's state takes 6.9 GiB of RAM".
std::string describe_offload(Offload offload, int64_t host_bytes);

}  // namespace nmt
