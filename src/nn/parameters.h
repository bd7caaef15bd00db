#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/host_transfer.h"
#include "spec/tensors.h"

namespace nmt {

// A sublayer or an embedding table: the unit of freezing and of optimizer state. Its weights are contiguous.
struct ParameterGroup {
  std::string name;
  int64_t size = 0;
  bool frozen = false;
  bool is_constant = false;  // Then it is always frozen.
  Tensor weights;
  Tensor gradients;
};

struct Parameter : TensorSpec {
  const ParameterGroup* group = nullptr;
  int64_t offset = 0;       // In its group.
  int64_t stored_size = 0;  // With its padding.
  Tensor value;
  Tensor gradient;  // Undefined while frozen.

  // For GEMMs. These two have the padding rows too, which stay zero.
  int64_t padded_rows = 0;
  Tensor compute_copy;  // In the model's precision.
  Tensor padded_gradient;

  Tensor view_of(const Tensor& flat) const { return flat.narrow(0, 0, size()).view(shape); }
  Tensor view_in(const Tensor& group_buffer) const { return view_of(group_buffer.slice(0, offset)); }
  Tensor padded_view_in(const Tensor& group_buffer) const;
  bool trainable() const { return !group->frozen; }
};

// For a parameter that a model may lack.
inline Tensor value_of(const Parameter* parameter) { return parameter != nullptr ? parameter->value : Tensor(); }
inline Tensor gradient_of(const Parameter* parameter) { return parameter != nullptr ? parameter->gradient : Tensor(); }

// A model's weights in one flat buffer, and the gradients of those that train in another.
// They take no tensor memory until allocate_weights(), so a model can be measured without being built.
class Parameters {
 public:
  Parameters(const std::vector<TensorSpec>& tensors, at::ScalarType type);

  const Parameter& at(const std::string& name) const { return *by_name_.at(name); }
  const Parameter* find(const std::string& name) const;  // Null for one that this model lacks.

  void allocate_weights(c10::Device device);
  void initialize(uint64_t seed);

  // Call after changing the weights, so that their 16-bit copy follows. Allocates nothing.
  void refresh_compute_copy() const;

  // Freezes exactly the groups that `paths` names, or lie under such a name. OpenNMT-tf's paths are
  // names too. Frees the gradients.
  void freeze(const std::vector<std::string>& paths);
  void allocate_gradients();
  bool is_frozen(std::string_view group) const;

  const std::deque<Parameter>& all() const { return parameters_; }
  const std::deque<ParameterGroup>& groups() const { return groups_; }
  const Tensor& weights() const { return weights_; }
  Tensor narrow_copy() const { return type_ != at::kFloat ? compute_weights_ : Tensor(); }  // Undefined in float32.
  const Tensor& gradients() const { return gradients_; }

  at::ScalarType type() const { return type_; }  // Of activations and GEMMs.
  int64_t count() const;
  int64_t size() const;          // With the padding.
  int64_t weight_bytes() const;  // With the copy.
  int64_t gradient_bytes() const;

 private:
  std::deque<ParameterGroup> groups_;
  std::deque<Parameter> parameters_;
  std::map<std::string, const Parameter*> by_name_;
  at::ScalarType type_;
  Tensor weights_;
  Tensor compute_weights_;  // The weights themselves in float32.
  Tensor gradients_;
};

}  // namespace nmt
