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

// The room of a matrix that isn't plain, in floats. Its codes and its scales each start at a multiple of 256 bytes.
std::array<int64_t, 2> floats_of_codes_and_scales(const Parameter& matrix) {
  constexpr int64_t kUnit = 64;
  const NumberFormat format = matrix.storage.format;
  return {
      divide_rounding_up(matrix.stored_size * bytes_of_number(format), kUnit * kFloatBytes) * kUnit,
      divide_rounding_up(count_scales(format, matrix.padded_rows * matrix.shape[1], matrix.shape[1]), kUnit) * kUnit};
}

Tensor take_start(Tensor& rest, int64_t size) { return std::exchange(rest, rest.slice(0, size)).narrow(0, 0, size); }

void point_at(Parameter& parameter, const Tensor& flat) {
  parameter.flat = flat;
  parameter.value = parameter.view_of(flat);
  parameter.padded.values = parameter.padded_view_of(flat);
}

}  // namespace

Tensor Parameter::padded_view_of(const Tensor& buffer) const {
  return buffer.narrow(0, 0, size() / shape[0] * padded_rows).view({padded_rows, -1});
}

Parameters::Parameters(const std::vector<TensorSpec>& tensors, at::ScalarType type) : type_(type) {
  for (const TensorSpec& tensor : tensors) {
    if (groups_.empty() || groups_.back().name != tensor.group_name)
      groups_.push_back({.name = tensor.group_name, .frozen = tensor.is_constant, .is_constant = tensor.is_constant});
    Parameter& added = parameters_.emplace_back(Parameter{tensor, &groups_.back()});
    const int64_t row_multiple = tensor.vocabulary && tensor.shape.size() == 2 ? kVocabularyMultiple : 1;
    added.padded_rows = divide_rounding_up(added.shape[0], row_multiple) * row_multiple;
    added.stored_size = divide_rounding_up(added.size() / added.shape[0] * added.padded_rows, kAlignment) * kAlignment;
    by_name_[added.name] = &added;
  }
  note_what_trains();
}

void Parameters::note_what_trains() {
  auto parameter = parameters_.begin();
  for (ParameterGroup& group : groups_) {
    group.trains = false;
    for (; parameter != parameters_.end() && parameter->group == &group; ++parameter)
      group.trains = group.trains || parameter->trainable();
  }
}

void Parameters::choose_storage(const std::function<WeightStorage(const Parameter&)>& choose) {
  for (Parameter& parameter : parameters_) {
    if (parameter.is_matrix()) parameter.storage = choose(parameter);
  }
  note_what_trains();
}

const Parameter* Parameters::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

bool Parameters::can_be_on_host(const Parameter& parameter) const {
  return type_ != at::kFloat && parameter.storage.is_plain() && parameter.hidden_blocks > 0 &&
         parameter.adapted_blocks.empty();
}

// Weights that exist already keep their values. If memory runs out, nothing has changed.
void Parameters::place_plain_weights(c10::Device device, bool masters_on_host) {
  int64_t on_host = 0;
  for (const Parameter& parameter : parameters_)
    on_host += masters_on_host && can_be_on_host(parameter) ? parameter.stored_size : 0;
  std::array rest = {at::zeros({size() - on_host}, device), at::zeros({on_host})};
  weights_ = rest[0];
  host_weights_ = rest[1];
  for (Parameter& parameter : parameters_) {
    if (!parameter.storage.is_plain()) continue;
    parameter.is_on_host = masters_on_host && can_be_on_host(parameter);
    const Tensor flat = take_start(rest.at(parameter.is_on_host ? 1 : 0), parameter.stored_size);
    point_at(parameter, parameter.flat.defined() ? flat.copy_(parameter.flat) : flat);
  }
}

void Parameters::move_masters(bool to_host) {
  const auto must_move = [&](const Parameter& each) { return can_be_on_host(each) && each.is_on_host != to_host; };
  if (std::ranges::any_of(parameters_, must_move)) place_plain_weights(weights_.device(), to_host);
}

void Parameters::allocate_weights(c10::Device device, bool masters_on_host) {
  for (Parameter& parameter : parameters_) parameter.flat = Tensor();
  place_plain_weights(device, masters_on_host);
  compute_weights_ = host_weights_.numel() == 0 ? weights_.to(type_) : weights_.new_zeros({size()}, type_);
  bfloat16_weights_ = weights_.new_zeros({compact_floats(false)});
  stored_once_ = weights_.new_zeros({compact_floats(true)});
  Tensor copies = compute_weights_;
  std::array compact = {bfloat16_weights_, stored_once_};
  for (Parameter& parameter : parameters_) {
    if (parameter.storage.is_plain()) {
      parameter.plain_offset = compute_weights_.numel() - copies.numel();
      parameter.compute_copy = parameter.padded_view_of(take_start(copies, parameter.stored_size));
      continue;
    }
    Tensor& rest = compact.at(parameter.storage.is_stored_once ? 1 : 0);
    const auto [codes, scales] = floats_of_codes_and_scales(parameter);
    point_at(parameter,
             take_start(rest, codes).view(type_of_codes(parameter.storage.format)).narrow(0, 0, parameter.stored_size));
    if (parameter.flat.scalar_type() == type_) parameter.compute_copy = parameter.padded.values;
    const int64_t blocks = divide_rounding_up(parameter.shape[1], kInt8Block);
    if (scales > 0)
      parameter.padded.scales =
          take_start(rest, scales).narrow(0, 0, parameter.padded_rows * blocks).view({-1, blocks});
  }
}

void Parameters::refresh_compute_copy() const {
  if (type_ == at::kFloat) return;
  if (host_weights_.numel() == 0) {
    compute_weights_.copy_(weights_);
    return;
  }
  for (const Parameter& parameter : parameters_) {
    if (!parameter.storage.is_plain()) continue;
    parameter.part_of_plain(compute_weights_).copy_(parameter.is_on_host ? parameter.flat.to(type_) : parameter.flat);
  }
}

void Parameters::initialize(uint64_t seed, const std::function<bool(const Parameter&)>& is_chosen) {
  for (const Parameter& parameter : parameters_) {
    if (is_chosen && !is_chosen(parameter)) continue;
    RandomStream random(derive_key(seed, parameter.name));
    write_from_host(parameter.stored(), [&](int64_t, std::span<float> values) {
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
  }
  note_what_trains();
  for (Parameter& parameter : parameters_)
    parameter.gradient = parameter.padded_gradient = parameter.flat_gradient = Tensor();
  gradients_.reset();
  if (gradient_bytes() == 0) throw UserError("freeze_layers {} leaves nothing to train. Remove one of them.", paths);
}

bool Parameters::is_frozen(std::string_view group) const {
  const auto found = std::ranges::find(groups_, group, &ParameterGroup::name);
  return found != groups_.end() && found->frozen;
}

void Parameters::allocate_gradients(const std::function<Tensor(const Parameter&)>& lent_room) {
  const auto lent_to = [&](const Parameter& parameter) { return lent_room ? lent_room(parameter) : Tensor(); };
  int64_t size = 0;
  for (const Parameter& parameter : parameters_)
    size += parameter.trainable() && !lent_to(parameter).defined() ? parameter.stored_size : 0;
  Tensor rest = gradients_ = weights_.new_zeros({size});
  for (Parameter& parameter : parameters_) {
    if (!parameter.trainable()) continue;
    const Tensor lent = lent_to(parameter);
    parameter.flat_gradient = lent.defined() ? lent : take_start(rest, parameter.stored_size);
    parameter.gradient = parameter.view_of(parameter.flat_gradient);
    parameter.padded_gradient = parameter.padded_view_of(parameter.flat_gradient);
  }
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.size();
  return total;
}

int64_t Parameters::compact_floats(bool stored_once) const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) {
    if (parameter.storage.is_plain() || parameter.storage.is_stored_once != stored_once) continue;
    const auto [codes, scales] = floats_of_codes_and_scales(parameter);
    total += codes + scales;
  }
  return total;
}

int64_t Parameters::weight_bytes() const {
  return size() * (kFloatBytes + (type_ == at::kFloat ? 0 : 2)) +
         (compact_floats(false) + compact_floats(true)) * kFloatBytes;
}

int64_t Parameters::size() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.storage.is_plain() ? parameter.stored_size : 0;
  return total;
}

int64_t Parameters::gradient_bytes() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters_)
    total += parameter.trainable() ? parameter.stored_size * kFloatBytes : 0;
  return total;
}

}  // namespace nmt
