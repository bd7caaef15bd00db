#include "backend/precision.h"

#include <ATen/Context.h>

#include "backend/selection.h"
#include "base/error.h"
#include "base/log.h"

namespace nmt {
namespace {

constexpr int kFirstWithFloat16 = 70;
constexpr int kFirstWithBfloat16 = 80;  // And with TF32.

ChosenPrecision choose_automatically(std::optional<int> capability, bool cpu_multiplies_bfloat16) {
  if (!capability && cpu_multiplies_bfloat16)
    return {c10::kBFloat16, "bfloat16, which this processor multiplies natively"};
  if (!capability) return {c10::kFloat, "float32, since this processor has no fast 16-bit arithmetic"};
  if (*capability >= kFirstWithBfloat16)
    return {c10::kBFloat16, "bfloat16, which this GPU has, and which needs no loss scaling"};
  if (*capability >= kFirstWithFloat16) return {c10::kHalf, "float16 with loss scaling, since this GPU lacks bfloat16"};
  return {c10::kFloat, "float32, since this GPU has no tensor cores"};
}

}  // namespace

ChosenPrecision choose_precision(const DeviceConfig& config, std::optional<int> capability,
                                 bool cpu_multiplies_bfloat16) {
  const Precision wanted = config.precision;
  if (wanted == Precision::kAuto) {
    ChosenPrecision best = choose_automatically(capability, cpu_multiplies_bfloat16);
    if (best.type != c10::kHalf || !config.model_overflows_float16) return best;
    return {c10::kFloat, "float32, since this GPU lacks bfloat16 and T5 overflows in float16"};
  }
  if (wanted == Precision::kFloat32) return {c10::kFloat, "float32"};
  const std::string storage_only = "; stored in 16 bits and multiplied in float32, which saves memory but no time";
  if (wanted == Precision::kFloat16)
    return {c10::kHalf, "float16 with loss scaling" + (capability ? "" : storage_only)};
  if (capability.value_or(kFirstWithBfloat16) < kFirstWithBfloat16)
    throw UserError(
        "train.precision is bfloat16, which GPUs before the RTX 30 series lack. Set it to auto or float16.");
  return {c10::kBFloat16, "bfloat16" + (capability || cpu_multiplies_bfloat16 ? "" : storage_only)};
}

ChosenPrecision choose_precision(const DeviceConfig& config, const Device& device) {
  const kernels::KernelSet* set = cpu_kernels();
  return choose_precision(config, device.capability(), set != nullptr && set->multiplies_bfloat16);
}

c10::ScalarType resolve_precision(const DeviceConfig& config, const Device& device) {
  const std::optional<int> capability = device.capability();
  const auto [type, description] = choose_precision(config, device);
  const bool tf32 = config.tf32 && type == c10::kFloat && capability >= kFirstWithBfloat16;
  if (capability) at::globalContext().setAllowTF32CuBLAS(tf32);
  const bool narrow_sums = config.accumulate_float16 && type == c10::kHalf;
  at::globalContext().setAllowFP16AccumulationCuBLAS(narrow_sums);
  log::info("Precision:   {}{}", description, tf32 ? ", with TF32 GEMMs" : narrow_sums ? "; GEMMs sum in float16" : "");
  if (config.accumulate_float16 && !narrow_sums)
    log::info("Note: train.accumulate_float16 has no effect in this precision. Add --mixed_precision.");
  if (config.tf32 && !tf32)
    log::info("Note: train.tf32 has no effect here. It is for float32 on an RTX 30 or later GPU.");
  return type;
}

void suggest_mixed_precision(const DeviceConfig& config, const Device& device) {
  const auto& gpu = device.gpu();
  // The GTX 16 series has compute capability 7.5, but no tensor cores.
  if (config.precision != Precision::kFloat32 || !gpu ||
      gpu->capability < (config.model_overflows_float16 ? kFirstWithBfloat16 : kFirstWithFloat16) ||
      gpu->name.find("GTX") != std::string::npos)
    return;
  log::info(
      "Note: with --mixed_precision, this GPU's tensor cores would multiply at about twice the peak rate or more, and "
      "about half as many tokens again would fit in a batch. A checkpoint resumes in either precision.");
}

}  // namespace nmt
