#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace nmt {

// From the command line.
struct DeviceRequest {
  std::string name = "auto";
  int threads = 0;  // 0: all cores.
};

enum class Precision : uint8_t { kFloat32, kFloat16, kBfloat16, kAuto };

struct DeviceConfig {
  std::optional<int64_t> memory_limit;
  Precision precision = Precision::kFloat32;
  bool tf32 = false;
  bool accumulate_float16 = false;
  bool model_overflows_float16 = false;
};

// How many workers share this one's machine, and its cores. Each count includes itself.
struct Neighbours {
  int on_machine = 1;
  int on_cores = 1;  // A scheduler may have given each worker cores of its own.
};

}  // namespace nmt
