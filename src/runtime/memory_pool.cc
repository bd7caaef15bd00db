#include "runtime/memory_pool.h"

#include <c10/util/Exception.h>

namespace nmt {

bool fits_in_memory(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  }
}

}  // namespace nmt
