// LibTorch's memory-efficient attention for RTX 20 GPUs. Its own PTX has only stubs of these kernels, so they are
// compiled again from its headers, for heads of up to 64 units. NAME and TYPE choose the element type.
// clang-format off
#include <tuple>  // LibTorch's two headers need it first.
#include <ATen/native/transformers/cuda/mem_eff_attention/kernel_backward.h>
#include <ATen/native/transformers/cuda/mem_eff_attention/kernel_forward.h>
// clang-format on

using Forward = PyTorchMemEffAttention::AttentionKernel<TYPE, cutlass::arch::Sm75, true, 64, 64, 64, true, true>;

template <int kDepth, bool kDropout>
using Backward =
    PyTorchMemEffAttention::AttentionBackwardKernel<cutlass::arch::Sm75, TYPE, true, kDropout, false, 64, 64, kDepth>;

#define JOIN(direction, type, shape) fmha_cutlass##direction##_##type##_aligned_64x64_##shape##_sm75
#define KERNEL(direction, type, shape, ...)                                       \
  __global__ void JOIN(direction, type, shape)(__VA_ARGS__::Params parameters) {  \
    if (parameters.advance_to_block()) __VA_ARGS__::attention_kernel(parameters); \
  }

KERNEL(F, NAME, rf, Forward)
KERNEL(B, NAME, k32, Backward<32, false>)
KERNEL(B, NAME, k32_dropout, Backward<32, true>)
KERNEL(B, NAME, k64, Backward<64, false>)
KERNEL(B, NAME, k64_dropout, Backward<64, true>)
