#pragma once

#include <cstdlib>
#include <map>

#include "runtime/device.h"

namespace nmt {

// Real or simulated. Without one the program fails, so that no test can pass by being skipped.
inline const Device& test_gpu() {
  setenv("NMT_TRAIN_TIMING", "0", 1);  // These tests are of our kernels, even where they are slower.
  static const Device device({.name = "cuda"});
  return device;
}

inline std::map<std::string, at::ScalarType> gpu_precisions() {
  std::map<std::string, at::ScalarType> all = {{"float32", at::kFloat}, {"float16", at::kHalf}};
  if (test_gpu().capability() >= 80) all["bfloat16"] = at::kBFloat16;
  return all;
}

}  // namespace nmt
