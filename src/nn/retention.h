#pragma once

#include <cstdint>

namespace nmt {

// What forward keeps for backward, which computes the rest again. The gradients are the same.
enum class Retention : uint8_t {
  kUsual,           // All but the norms' outputs.
  kSublayerInputs,  // Recomputation.
  kAll,             // Also ReLU's masks. Each saves a pass, where memory is spare.
};

inline Retention retention_for(bool recompute) { return recompute ? Retention::kSublayerInputs : Retention::kUsual; }

}  // namespace nmt
