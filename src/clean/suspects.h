#pragma once

#include <cstdint>

namespace nmt {

// Of a sample of a corpus's different pairs.
struct Suspects {
  int64_t sampled = 0;
  int64_t copies = 0;
  int64_t others = 0;
};

}  // namespace nmt
