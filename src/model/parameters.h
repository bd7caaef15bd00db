#pragma once

#include <deque>
#include <string>
#include <vector>

#include "runtime/host_transfer.h"

namespace nmt {

struct Initializer {
  enum class Kind : uint8_t { kConstant, kUniform, kNormal };
  Kind kind = Kind::kConstant;
  double scale = 0;  // The value, the bound or the deviation.
};

// A layer or an embedding table: the unit of freezing and of optimizer state. Its weights are contiguous.
struct ParameterGroup {
  std::string name;
  int64_t size = 0;
  bool frozen = false;
  Tensor weights;
  Tensor gradients;
};

struct Parameter {
  std::string name;
  std::vector<int64_t> shape;
  Initializer initializer;
  const ParameterGroup* group = nullptr;
  int64_t offset = 0;  // In its group.
  Tensor value;
  Tensor gradient;  // Undefined while frozen.

  int64_t size() const;
  Tensor view_in(const Tensor& group_buffer) const;
  bool trainable() const { return !group->frozen; }
};

// A model's weights in one flat buffer, and the gradients of those that train in another.
// Declaring them takes no tensor memory, so a model can be measured without being built.
class Parameters {
 public:
  // Later parameters join this group, and their names start with its name.
  void begin_group(std::string name);
  const Parameter& declare(const std::string& name, std::vector<int64_t> shape, Initializer initializer);

  void allocate_weights(c10::Device device);
  void initialize(uint64_t seed);

  // Freezes exactly the groups that `layers` names, or lie under such a name. Frees the gradients.
  void freeze(const std::vector<std::string>& layers);
  void allocate_gradients();

  const std::deque<Parameter>& all() const { return parameters_; }
  const std::deque<ParameterGroup>& groups() const { return groups_; }
  const Tensor& weights() const { return weights_; }
  const Tensor& gradients() const { return gradients_; }

  int64_t count() const;
  int64_t weight_bytes() const;
  int64_t gradient_bytes() const;

 private:
  std::deque<ParameterGroup> groups_;
  std::deque<Parameter> parameters_;
  Tensor weights_;
  Tensor gradients_;
};

}  // namespace nmt
