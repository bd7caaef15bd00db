#pragma once

#include <span>
#include <vector>

#include "runtime/host_transfer.h"

namespace nmt {

// One member of each item, as LibTorch's operations on many tensors take them.
template <typename Item>
std::vector<Tensor> each(std::span<const Item> items, Tensor Item::* member) {
  std::vector<Tensor> list;
  for (const Item& item : items) list.push_back(item.*member);
  return list;
}

}  // namespace nmt
