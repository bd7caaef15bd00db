#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nmt {

// Tells tests where a run is. The phases are "search", "forward", "backward", "optimizer", "save" and "evaluation".
using PhaseObserver = std::function<void(int64_t step, std::string_view phase)>;

}  // namespace nmt
