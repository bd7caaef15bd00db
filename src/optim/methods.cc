#include "optim/methods.h"

namespace nmt {

std::vector<std::string> Method::settings() const {
  std::vector<std::string> all;
  if (has_lora) all.emplace_back("model.lora.rank=16");
  if (storage.frozen_weights != NumberFormat::kFloat32)
    all.emplace_back(storage.frozen_weights == NumberFormat::kInt8 ? "train.frozen_weights=int8"
                                                                   : "train.frozen_weights=16bit");
  if (storage.master_weights != NumberFormat::kFloat32) all.emplace_back("train.master_weights=bfloat16");
  if (storage.moments_in_8_bits) all.emplace_back("train.optimizer_state=8bit");
  return all;
}

ModelSpec Method::apply_to(const ModelSpec& model) const {
  return has_lora && !model.has_lora() ? model_from_yaml("lora: {rank: 16}", model) : model;
}

const std::vector<Method>& all_methods() {
  using enum NumberFormat;
  static const std::vector<Method> kMethods = {
      {"exact", {}, false, "nothing"},
      {"8-bit optimizer", {.moments_in_8_bits = true}, false, "the last digits of the optimizer's moments"},
      {"8 bytes a weight",
       {.master_weights = kBfloat16, .moments_in_8_bits = true},
       false,
       "the last digits of the weights and of the optimizer's moments"},
      {"LoRA on 16 bits", {.frozen_weights = kBfloat16}, true, "some of the gain, since only small adapters train"},
      {"LoRA on int8",
       {.frozen_weights = kInt8},
       true,
       "some of the gain, since only small adapters train, and the model's weights are rounded to 8 bits"}};
  return kMethods;
}

}  // namespace nmt
