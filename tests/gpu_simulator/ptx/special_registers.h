// %tid.x and its like.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ptx {

struct Dimensions {
  uint32_t x = 1, y = 1, z = 1;
};

struct Launch {
  Dimensions grid, block;
  size_t dynamic_shared_bytes = 0;
  void** arguments = nullptr;

  // A kernel whose results depend on either order, by more than rounding, has a race.
  bool reverses_blocks = false, reverses_warps = false;
  bool checks_shared_races = false;
};

struct ThreadPlace {
  const Launch& launch;
  Dimensions block;  // Its index.
  uint32_t thread;   // Counted through the block, x first.
};

struct SpecialRegister {
  std::string_view name;
  uint32_t (*value)(const ThreadPlace&);
  bool differs_by_block = false;
};

const SpecialRegister* special_register_named(std::string_view name);

}  // namespace ptx
