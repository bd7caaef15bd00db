// Makes a handler of a lambda that computes one lane's result: use_lanewise(form, [](int a, int b) { return a + b; }).
#pragma once

#include <array>

#include "ptx/instructions/families.h"

namespace ptx {

template <typename Compute, typename... Arguments>
void run_lanewise(Warp& warp, const Instruction& instruction, Mask lanes) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    uint64_t* const results = warp.values(instruction[0]);
    const std::array sources = {warp.values(instruction[kIndex + 1])...};
    for_independent_lanes(
        lanes, [&](int lane) { results[lane] = to_bits(Compute{}(from_bits<Arguments>(sources[kIndex][lane])...)); });
  }(std::index_sequence_for<Arguments...>{});
}

template <typename Compute>
bool use_lanewise(Form& form, Compute) {
  [&]<typename Result, typename... Arguments>(Result (Compute::*)(Arguments...) const) {
    form.use(run_lanewise<Compute, Arguments...>, registers(1 + sizeof...(Arguments)));
  }(&Compute::operator());
  return true;
}

}  // namespace ptx
