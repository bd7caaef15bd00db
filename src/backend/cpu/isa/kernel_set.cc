#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {

extern constexpr KernelSet kKernelSet = {
    .name = NMT_ISA_NAME,
    .multiplies_bfloat16 = kMultipliesBfloat16,
    .gemm = gemm,
    .pack_whole_right = pack_whole_right,
    .mirror = mirror,
    .activate = activate,
    .activate_backward = activate_backward,
    .rotate = rotate,
    .layer_norm = layer_norm,
    .layer_norm_backward = layer_norm_backward,
    .attention = attention,
    .attention_backward = attention_backward,
    .cached_attention = cached_attention,
    .cross_entropy = cross_entropy,
    .paired_cross_entropy = paired_cross_entropy,
    .listed_logits = listed_logits,
    .top_log_probabilities = top_log_probabilities,
    .adam = adam,
    .compact_step = compact_step,
    .widen = widen,
    .sum_of_squares = sum_of_squares,
    .combine = combine,
};

}  // namespace nmt::kernels::NMT_ISA
