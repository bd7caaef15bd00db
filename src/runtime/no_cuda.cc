#include <stdexcept>

#include "runtime/cuda.h"

namespace nmt::cuda {

bool is_built() { return false; }

int device_count() { return 0; }

Card open_card(int /*index*/) { throw std::logic_error("this build has no CUDA"); }

}  // namespace nmt::cuda
