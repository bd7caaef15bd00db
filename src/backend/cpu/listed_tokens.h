#pragma once

#include "backend/backend.h"

namespace nmt {

// See Backend::try_top_listed_tokens(). False if a list is shorter than the top.
bool top_listed_tokens(const kernels::KernelSet& kernels, const Tensor& states, const Tensor& table, const Tensor& bias,
                       const TokenLists& lists, const RankedTokens& top);

}  // namespace nmt
