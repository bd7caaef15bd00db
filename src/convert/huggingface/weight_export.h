#pragma once

#include "checkpoint/saved_weights.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/tokenizer_files.h"

namespace nmt::hf {

// Writes their tensors from ours. Where a family or CTranslate2's converter lacks something that our model has, the
// weights are changed so that they compute the same without it.
class WeightExporter {
 public:
  // Refuses weights that the family can't hold. With View::kBase, an adapter must still fit the layers, so those stay
  // as they are.
  WeightExporter(const Checkpoint& checkpoint, SavedWeights::View view, const ModelSpec& model,
                 const TextPipeline& pipeline, const ExportedTokenizer& tokenizer, Family family);

  int64_t rows(Side side) const;
  bool ties_output() const;
  bool scales_outputs() const { return model_.scale_outputs && ties_output(); }

  void write(const Path& path);

 private:
  std::vector<float> read_stored(const std::string& name) { return weights_.read({name, tensors_.at(name).shape}); }
  std::vector<float> read(const std::string& name);
  void make_up_for_start_row(const std::string& name, Side side, std::vector<float>& bias);

  void add(ArrayInfo array, std::function<std::vector<float>()> make);
  void add_tables();
  void add_layer(const TensorSpec& tensor);
  void require_sinusoids(const TensorSpec& tensor);

  std::vector<float> reordered(const std::vector<float>& values, Side side, int64_t width) const;
  std::vector<float> input_table(Side side);
  std::vector<float> output_table();
  void fold_bias_into(std::vector<float>& table);

  SavedWeights weights_;
  const ModelSpec& model_;
  const ExportedTokenizer& tokenizer_;
  Family family_;
  std::map<std::string, TensorSpec> tensors_;
  std::vector<float> bias_;
  bool folds_bias_ = false;
  std::vector<float> start_row_;  // It is taken off each row of the target's table. Empty if there is no need.
  std::vector<ArrayInfo> arrays_;
  std::vector<std::function<std::vector<float>()>> makers_;  // One for each array.
};

TokenId decoder_start_of(const ModelSpec& model, const Vocabulary& target);

}  // namespace nmt::hf
