#pragma once

#include "nn/weight_matrix.h"

namespace nmt {

// LoRA for one Linear: scale * B * A * dropout(input) is added to the output of each map that is a target.
class Adapter {
 public:
  Adapter(const Parameters& parameters, const std::string& linear, const LoraSpec& lora);

  // weight += scale * B * A
  void merge_into(Backend& backend, const Tensor& weight) const;

  void add_to_output(Backend& backend, const Tensor& input, const Dropout& dropout, const Tensor& output) const;

  // Adds to the gradients of A and B. With dropout, returns its share of the input's gradient. Without, a merged weight
  // gives that.
  Tensor backward(Backend& backend, const Tensor& input, const Dropout& dropout, const Tensor& gradient) const;

  bool trainable() const { return a_.trainable(); }
  const std::string& name() const { return a_.parameter().name; }
  double dropout_rate() const { return lora_.dropout; }

 private:
  // One target's part of a tensor, along one dimension.
  struct Map {
    int64_t index;  // Among the targets.
    int64_t block;  // Among all of the weight's maps.
    int64_t rank;
    int64_t outputs;

    Tensor of_ranks(const Tensor& tensor, int64_t dimension) const {
      return tensor.narrow(dimension, index * rank, rank);
    }
    Tensor of_b(const Tensor& b) const { return b.narrow(0, index * outputs, outputs); }
    Tensor of_outputs(const Tensor& tensor, int64_t dimension) const {
      return tensor.narrow(dimension, block * outputs, outputs);
    }
  };

  WeightMatrix a_;
  WeightMatrix b_;
  LoraSpec lora_;
  std::vector<Map> maps_;
};

}  // namespace nmt
