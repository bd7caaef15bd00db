#include "nn/parameters.h"

#include <ATen/ops/zeros.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr int64_t kAlignment = 16;           // Floats in a cache line.
constexpr int64_t kVocabularyMultiple = 64;  // What tensor cores want of the logits' width.
constexpr int64_t kFloatBytes = sizeof(float);

bool is_under(const std::string& group, const std::string& layer) {
  return group == layer || group.starts_with(layer + "/");
}

// With one table for both languages, either side's name stands for it.
std::string group_for(std::string path, bool has_one_table) {
  if (path.starts_with("examples_inputter/")) path = path.substr(path.find('/') + 1);
  if (path == "examples_inputter") return "embeddings";
  if (path == "features_inputter" || path == "embeddings/source")
    return has_one_table ? "embeddings/shared" : "embeddings/source";
  if (path == "labels_inputter" || path == "embeddings/target")
    return has_one_table ? "embeddings/shared" : "embeddings/target";
  return path.ends_with("/attention/0") ? path.substr(0, path.rfind('/')) : path;
}

double draw(const Initializer& initializer, RandomStream& random) {
  if (initializer.kind == Initializer::Kind::kUniform) return (2 * random.uniform() - 1) * initializer.scale;
  return initializer.kind == Initializer::Kind::kNormal ? random.normal() * initializer.scale : initializer.scale;
}

}  // namespace

Tensor Parameter::padded_view_in(const Tensor& group_buffer) const {
  return group_buffer.narrow(0, offset, size() / shape[0] * padded_rows).view({padded_rows, -1});
}

Parameters::Parameters(const std::vector<TensorSpec>& tensors, at::ScalarType type) : type_(type) {
  for (const TensorSpec& tensor : tensors) {
    if (groups_.empty() || groups_.back().name != tensor.group_name)
      groups_.push_back({.name = tensor.group_name, .frozen = tensor.is_constant, .is_constant = tensor.is_constant});
    ParameterGroup& group = groups_.back();
    Parameter& added = parameters_.emplace_back(Parameter{tensor, &group, group.size});
    const int64_t row_multiple = tensor.vocabulary && tensor.shape.size() == 2 ? kVocabularyMultiple : 1;
    added.padded_rows = divide_rounding_up(added.shape[0], row_multiple) * row_multiple;
    added.stored_size = divide_rounding_up(added.size() / added.shape[0] * added.padded_rows, kAlignment) * kAlignment;
    group.size += added.stored_size;
    by_name_[added.name] = &added;
  }
}

const Parameter* Parameters::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

void Parameters::allocate_weights(c10::Device device) {
  weights_ = at::zeros({size()}, device);
  compute_weights_ = weights_.to(type_);
  int64_t offset = 0;
  for (ParameterGroup& group : groups_) {
    group.weights = weights_.narrow(0, offset, group.size);
    offset += group.size;
  }
  for (Parameter& parameter : parameters_) {
    const ParameterGroup& group = *parameter.group;
    parameter.value = parameter.view_in(group.weights);
    parameter.compute_copy =
        parameter.padded_view_in(compute_weights_.narrow(0, group.weights.storage_offset(), group.size));
  }
}

void Parameters::refresh_compute_copy() const {
  if (type_ != at::kFloat) compute_weights_.copy_(weights_);
}

void Parameters::initialize(uint64_t seed) {
  for (const Parameter& parameter : parameters_) {
    RandomStream random(derive_key(seed, parameter.name));
    write_from_host(parameter.value, [&](std::span<float> values) {
      for (float& value : values) value = static_cast<float>(draw(parameter.initializer, random));
    });
  }
  refresh_compute_copy();
}

void Parameters::freeze(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  names.reserve(groups_.size());
  for (const ParameterGroup& group : groups_) names.push_back(group.name);
  std::vector<std::string> layers;
  for (const std::string& path : paths) {
    const std::string& layer = layers.emplace_back(group_for(path, names.front() == "embeddings/shared"));
    if (std::ranges::any_of(names, [&](const std::string& name) { return is_under(name, layer); })) continue;
    std::vector<std::string> candidates = names;
    for (const std::string& name : names) {
      for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
        candidates.push_back(name.substr(0, end));
      }
    }
    throw UserError(
        "freeze_layers names '{}', which is no part of this model that can be frozen alone.{} Name one of these, or a "
        "start of one such as encoder/layers/0: {}.",
        path, did_you_mean(layer, candidates), fmt::join(names, ", "));
  }
  for (ParameterGroup& group : groups_) {
    group.frozen = group.is_constant ||
                   std::ranges::any_of(layers, [&](const std::string& layer) { return is_under(group.name, layer); });
    group.gradients.reset();
  }
  for (Parameter& parameter : parameters_) parameter.gradient = parameter.padded_gradient = Tensor();
  gradients_.reset();
  if (gradient_bytes() == 0) throw UserError("freeze_layers {} leaves nothing to train. Remove one of them.", paths);
}

bool Parameters::is_frozen(std::string_view group) const {
  const auto found = std::ranges::find(groups_, group, &ParameterGroup::name);
  return found != groups_.end() && found->frozen;
}

void Parameters::allocate_gradients() {
  gradients_ = weights_.new_zeros({gradient_bytes() / kFloatBytes});
  int64_t offset = 0;
  for (ParameterGroup& group : groups_) {
    if (group.frozen) continue;
    group.gradients = gradients_.narrow(0, offset, group.size);
    offset += group.size;
  }
  for (Parameter& parameter : parameters_) {
    if (!parameter.trainable()) continue;
    parameter.gradient = parameter.view_in(parameter.group->gradients);
    parameter.padded_gradient = parameter.padded_view_in(parameter.group->gradients);
  }
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.size();
  return total;
}

int64_t Parameters::weight_bytes() const { return size() * (kFloatBytes + (type_ == at::kFloat ? 0 : 2)); }

int64_t Parameters::size() const {
  int64_t total = 0;
  for (const ParameterGroup& group : groups_) total += group.size;
  return total;
}

int64_t Parameters::gradient_bytes() const {
  int64_t total = 0;
  for (const ParameterGroup& group : groups_) total += group.frozen ? 0 : group.size * kFloatBytes;
  return total;
}

}  // namespace nmt
