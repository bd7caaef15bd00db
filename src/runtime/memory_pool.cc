#include "runtime/memory_pool.h"

#include <c10/util/Exception.h>

namespace nmt {

bool fits_in_memory(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  } catch (const c10::AcceleratorError& error) {
    constexpr int kCudaErrorMemoryAllocation = 2;  // The others may be sticky, and no retry would help.
    if (error.get_error_code() != kCudaErrorMemoryAllocation) throw;
    return false;
  } catch (const c10::Error& error) {
    if (error.msg().find("CUBLAS_STATUS_ALLOC_FAILED") == std::string::npos) throw;
    return false;
  }
}

}  // namespace nmt
