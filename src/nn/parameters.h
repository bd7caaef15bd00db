#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/host_transfer.h"
#include "spec/tensors.h"

namespace nmt {

// A sublayer or an embedding table: the unit of freezing and of optimizer state.
struct ParameterGroup {
  std::string name;
  bool frozen = false;
  bool is_constant = false;  // Then it is always frozen.
  bool trains = false;       // With LoRA, one that isn't frozen may still have nothing that does.
};

// Only a matrix may have other than the defaults.
struct WeightStorage {
  NumberFormat format = NumberFormat::kFloat32;
  bool is_stored_once = false;  // Then it never trains, and has no second copy in memory or in each checkpoint.

  bool is_plain() const { return format == NumberFormat::kFloat32 && !is_stored_once; }
};

struct Parameter : TensorSpec {
  const ParameterGroup* group = nullptr;
  int64_t stored_size = 0;  // With its padding.
  WeightStorage storage;
  Tensor value;     // In the type of its format's codes.
  Tensor gradient;  // Undefined while frozen.

  // For the optimizer: of stored_size.
  Tensor flat;
  Tensor flat_gradient;
  int64_t plain_offset = 0;  // If it is plain: its place among all that are, as in their 16-bit copy.
  bool is_on_host = false;   // Then only compute_copy and the gradient are on the device.

  // For GEMMs. These have the padding rows too, which stay zero.
  int64_t padded_rows = 0;
  StoredTensor padded;
  Tensor compute_copy;  // In the model's precision. A matrix without one is widened at each use.
  Tensor padded_gradient;

  Tensor view_of(const Tensor& buffer) const { return buffer.narrow(0, 0, size()).view(shape); }
  Tensor padded_view_of(const Tensor& buffer) const;
  Tensor part_of_plain(const Tensor& all) const {  // `all` is optional, and has a number for each plain weight.
    return all.defined() ? all.narrow(0, plain_offset, stored_size) : Tensor();
  }
  StoredTensor stored() const {
    return {value, padded.scales.defined() ? padded.scales.narrow(0, 0, shape[0]) : Tensor()};
  }
  bool trainable() const { return !group->frozen && !is_base && !storage.is_stored_once; }
};

// For a parameter that a model may lack.
inline Tensor value_of(const Parameter* parameter) { return parameter != nullptr ? parameter->value : Tensor(); }
inline Tensor gradient_of(const Parameter* parameter) { return parameter != nullptr ? parameter->gradient : Tensor(); }

// A model's plain float32 weights in one flat buffer, its other matrices in two more, and the gradients of those that
// train in another. They take no tensor memory until allocate_weights(), so a model can be measured without being
// built.
class Parameters {
 public:
  Parameters(const std::vector<TensorSpec>& tensors, at::ScalarType type);

  const Parameter& at(const std::string& name) const { return *by_name_.at(name); }
  const Parameter* find(const std::string& name) const;  // Null for one that this model lacks.

  // Before allocate_weights(). `choose` is asked about each matrix.
  void choose_storage(const std::function<WeightStorage(const Parameter&)>& choose);

  void allocate_weights(c10::Device device, bool masters_on_host = false);

  // Master weights that no layer reads, since GEMMs take their 16-bit copy, can lie in the host's memory.
  bool can_be_on_host(const Parameter& parameter) const;
  void move_masters(bool to_host);

  void initialize(uint64_t seed, const std::function<bool(const Parameter&)>& is_chosen = {});

  // Call after changing the weights, so that their 16-bit copy follows. Allocates nothing on the device.
  void refresh_compute_copy() const;

  // Freezes exactly the groups that `paths` names, or lie under such a name. OpenNMT-tf's paths are
  // names too. Frees the gradients.
  void freeze(const std::vector<std::string>& paths);

  // `lent_room` may give a parameter's gradient a place outside gradients().
  void allocate_gradients(const std::function<Tensor(const Parameter&)>& lent_room = {});
  bool is_frozen(std::string_view group) const;

  const std::deque<Parameter>& all() const { return parameters_; }
  const std::deque<ParameterGroup>& groups() const { return groups_; }
  const Tensor& weights() const { return weights_; }                    // The plain ones, on the device.
  const Tensor& host_weights() const { return host_weights_; }          // The other plain ones.
  const Tensor& bfloat16_weights() const { return bfloat16_weights_; }  // Those that may train, seen as float32.
  Tensor narrow_copy() const { return type_ != at::kFloat ? compute_weights_ : Tensor(); }  // Undefined in float32.
  const Tensor& gradients() const { return gradients_; }

  at::ScalarType type() const { return type_; }  // Of activations and GEMMs.
  int64_t count() const;
  int64_t size() const;          // Of the plain weights.
  int64_t weight_bytes() const;  // Of all, with the copy.
  int64_t gradient_bytes() const;

 private:
  void note_what_trains();
  void place_plain_weights(c10::Device device, bool masters_on_host);
  int64_t compact_floats(bool stored_once) const;

  std::deque<ParameterGroup> groups_;
  std::deque<Parameter> parameters_;
  std::map<std::string, const Parameter*> by_name_;
  at::ScalarType type_;
  Tensor weights_;
  Tensor host_weights_;
  Tensor compute_weights_;  // The weights themselves in float32.
  Tensor bfloat16_weights_;
  Tensor stored_once_;
  Tensor gradients_;
};

}  // namespace nmt
