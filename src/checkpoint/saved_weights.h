#pragma once

#include <memory>

#include "checkpoint/safetensors.h"
#include "checkpoint/store.h"
#include "spec/tensors.h"

namespace nmt {

ModelSpec read_model_spec(const Checkpoint& checkpoint);

// The weights of a checkpoint, or the mean of several's, in float32 and without LibTorch. Refuses a weight that is not
// a number. The mean of LoRA's B times A is one adapter that holds them all side by side, at the sum of their ranks.
class SavedWeights {
 public:
  enum class View : uint8_t {
    kMerged,     // A model without LoRA, that computes the same.
    kBase,       // The same without the adapters, but with the rows of new tokens.
    kAsStored,   // These three have the moving average, if there is one.
    kToTrainOn,  // As stored, and without it.
  };

  explicit SavedWeights(std::span<const Checkpoint> checkpoints, View view = View::kMerged);

  const LoraSpec& lora() const { return lora_; }  // Of that one adapter.
  std::vector<ArrayInfo> arrays() const;          // As float32.
  std::optional<NumberFormat> stored_format(const std::string& name) const;
  bool is_frozen(const std::string& name) const {
    return files_.front().frozen && files_.front().frozen->find(name) != nullptr;
  }

  // From the number at `first` on, in whole rows.
  void read(const ArrayInfo& array, std::span<float> values, int64_t first = 0);
  std::vector<float> read(const ArrayInfo& array);

  // A chunk at a time.
  void append_to(SafetensorsWriter& writer, const ArrayInfo& array);

 private:
  struct Files {
    std::unique_ptr<SafetensorsReader> own;
    std::unique_ptr<SafetensorsReader> frozen;  // Optional.

    SafetensorsReader& holding(const std::string& name) const {
      return frozen && own->find(name) == nullptr && frozen->find(name) != nullptr ? *frozen : *own;
    }
  };

  bool hides_lora() const { return view_ == View::kMerged || view_ == View::kBase; }
  const TensorSpec* find_factor(const std::string& name) const;  // Null unless it is an A or a B.
  void read_one(const Files& files, const ArrayInfo& array, std::span<float> values, int64_t first);
  void read_stored(const ArrayInfo& array, std::span<float> values, int64_t first);
  std::vector<float> read_factor(const TensorSpec& factor);
  void add_adapter(const ArrayInfo& weight, std::span<float> values, int64_t first);
  void add_new_rows(const ArrayInfo& table, std::span<float> values, int64_t first);

  std::vector<Files> files_;
  View view_;
  LoraSpec lora_;
  std::map<std::string, TensorSpec> lora_tensors_;
};

}  // namespace nmt
