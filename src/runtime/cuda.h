#pragma once

#include <string>

#include "runtime/memory_pool.h"

// All that needs CUDA's headers. cuda.cc implements it in a CUDA build, and no_cuda.cc otherwise.
namespace nmt::cuda {

bool is_built();
int device_count();

struct Card {
  std::string name;
  MemoryPool* memory = nullptr;  // Lives as long as the process.
};

// Makes the card current on this thread, and starts the libraries that take memory outside the pool.
Card open_card(int index);

}  // namespace nmt::cuda
