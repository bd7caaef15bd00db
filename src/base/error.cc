#include "base/error.h"

#include <new>

namespace nmt {

Ending ending_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {1, "the system is out of memory. Close other programs, or lower train.memory_limit."};
  return {dynamic_cast<const UserError*>(&error) != nullptr ? 2 : 1, error.what()};
}

}  // namespace nmt
