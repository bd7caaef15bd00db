#pragma once

#include "checkpoint/safetensors.h"
#include "convert/opennmt_tf/tensor_bundle.h"
#include "spec/tensors.h"

namespace nmt::tf {

// For each of our tokens, its row in OpenNMT-tf's tables.
struct TokenRows {
  std::vector<int64_t> rows;
  int64_t count = 0;  // Of theirs.
};

// The updates that its Adam has made. Nothing if it has no moments of Adam's.
std::optional<int64_t> adam_steps_of(const TensorBundle& bundle);

// The variables of a Transformer of OpenNMT-tf's, as our tensors.
class Variables {
 public:
  // Refuses a checkpoint that lacks a variable of that model, has one more, or has another shape.
  Variables(const Path& prefix, ModelSpec model, std::array<TokenRows, 2> tokens);

  // With the sharing that the checkpoint has, if that was `auto`.
  const ModelSpec& model() const { return model_; }

  void write_weights(const Path& file) const;

  // Our gradients are `gradient_scale` times theirs.
  void write_moments(const Path& file, float gradient_scale) const;

 private:
  // Those whose rows, one after another, are those of our tensor. None for one that they lack.
  std::vector<std::string> names_of(const TensorSpec& tensor) const;
  std::vector<int64_t> shape_of_part(const TensorSpec& tensor, const std::string& name, int64_t parts) const;
  void check() const;
  std::vector<float> read(const TensorSpec& tensor, const std::string& slot) const;

  Path prefix_;
  TensorBundle bundle_;
  ModelSpec model_;
  std::array<TokenRows, 2> tokens_;
  std::vector<TensorSpec> tensors_;
};

}  // namespace nmt::tf
