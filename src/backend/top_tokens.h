#pragma once

#include <cstdint>
#include <vector>

namespace nmt {

// The likeliest next tokens of several rows, best first, on the host.
struct TopTokens {
  int64_t per_row = 0;
  std::vector<int32_t> ids;              // [rows, per_row]
  std::vector<float> log_probabilities;  // [rows, per_row]
};

}  // namespace nmt
