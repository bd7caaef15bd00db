#pragma once

#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/peft_config.h"
#include "convert/huggingface/weight_files.h"

// LoRA adapters as the library PEFT stores them.
namespace nmt::hf {

// Where an export has the model that its adapter belongs to, if that is not the published one.
constexpr const char* kBaseFolder = "base";

void write_adapter(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder);

class PeftAdapter {
 public:
  // Refuses, by key, what is more than plain LoRA.
  explicit PeftAdapter(const Path& folder);

  // The folder of its base model. If it only has a name on the hub, this refuses with the command that imports both.
  Path find_base() const;

  // Gives `base` the whole tensors and the rows of tokens that the adapter brings. Returns whether there were any.
  bool change(WeightFiles& base, Family family) const;

  // Its rank is the highest of any module. Refuses a module that `model` lacks.
  LoraSpec spec_for(const ModelSpec& model, Family family) const;

  // One of our A or B, for a model with that spec. What the adapter lacks is zero.
  std::vector<float> read(const TensorSpec& tensor, const ModelSpec& model, Family family) const;

 private:
  using Keys = std::map<std::string, std::string>;  // The adapter's, by the base model's names.

  void replace_tensors(WeightFiles& base, Family family, const Keys& loaded, const Keys& copies) const;

  Path folder_;
  PeftConfig config_;
  WeightFiles weights_;
};

}  // namespace nmt::hf
