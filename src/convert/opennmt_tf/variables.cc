#include "convert/opennmt_tf/variables.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/liveness.h"
#include "base/utf8.h"

namespace nmt::tf {
namespace {

const std::string kSourceTable = "examples_inputter/features_inputter/embedding";
const std::string kTargetTable = "examples_inputter/labels_inputter/embedding";
const std::string kValue = "/.ATTRIBUTES/VARIABLE_VALUE";
const std::string kSteps = "optimizer/iter" + kValue;

// `slot` is empty, or Adam's m or v.
std::string key_of(const std::string& name, const std::string& slot = "") {
  return "model/" + name + (slot.empty() ? "" : "/.OPTIMIZER_SLOT/optimizer/" + slot) + kValue;
}

// Keras keeps a matrix as [inputs, outputs].
bool is_transposed(const std::string& name) { return name.ends_with("/kernel"); }

std::vector<float> transposed(const std::vector<float>& values, int64_t columns) {
  constexpr int64_t kBand = 16;  // So that both sides stay in the cache.
  const int64_t rows = std::ssize(values) / columns;
  std::vector<float> result(values.size());
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < std::min(rows, band + kBand); ++row)
        result[column * rows + row] = values[row * columns + column];
    }
  }
  return result;
}

// Of one of our linear maps, such as "input", in such a sublayer.
std::vector<std::string> layers_of(const std::string& map, const std::string& group) {
  if (group.ends_with("/ffn")) return {map == "input" ? "inner" : "outer"};
  if (map == "output") return {"linear_output"};
  if (map == "memory") return {"linear_keys", "linear_values"};
  if (group.ends_with("/attention")) return {"linear_queries"};
  return {"linear_queries", "linear_keys", "linear_values"};
}

}  // namespace

Variables::Variables(const Path& prefix, ModelSpec model, std::array<TokenRows, 2> tokens)
    : prefix_(prefix), bundle_(prefix), model_(std::move(model)), tokens_(std::move(tokens)) {
  if (model_.share_embeddings == EmbeddingSharing::kAuto)
    model_.share_embeddings = sharing_of(!bundle_.entries().contains(key_of(kTargetTable)), /*shares_output=*/true);
  tensors_ = tensors_of(model_, {std::ssize(tokens_[0].rows), std::ssize(tokens_[1].rows)});
  check();
}

std::vector<std::string> Variables::names_of(const TensorSpec& tensor) const {
  const std::string& group = tensor.group_name;
  const std::string own = utf8::replace_all(tensor.name.substr(group.size() + 1), "weight", "kernel");
  if (group.starts_with("embeddings/")) return {group == "embeddings/target" ? kTargetTable : kSourceTable};
  if (group == kOutputLayerGroup && own == "bias" && !model_.output_layer_bias) return {};
  if (group.find("/layers/") == std::string::npos) return {group + "/" + own};
  const std::string sublayer = group + (group.ends_with("/attention") ? "/0/" : "/");
  const bool pre_norm = (group.starts_with("encoder") ? model_.encoder : model_.decoder).pre_norm;
  if (own.starts_with("layer_norm/")) return {sublayer + (pre_norm ? "input_" : "output_") + own};
  const size_t slash = own.find('/');
  if (slash == std::string::npos) return {sublayer + "layer/" + own};
  std::vector<std::string> names = layers_of(own.substr(0, slash), group);
  for (std::string& name : names) name = fmt::format("{}layer/{}{}", sublayer, name, own.substr(slash));
  return names;
}

std::vector<int64_t> Variables::shape_of_part(const TensorSpec& tensor, const std::string& name, int64_t parts) const {
  std::vector<int64_t> shape = tensor.shape;
  shape[0] = tensor.vocabulary ? tokens_.at(static_cast<size_t>(*tensor.vocabulary)).count : shape[0] / parts;
  if (is_transposed(name)) std::ranges::reverse(shape);
  return shape;
}

void Variables::check() const {
  const auto refuse = [&](const std::string& reason, std::string_view remedy = "--model or --model_type") {
    throw UserError("'{}' is not the model that was described: {}. Give the {} that it was trained with.",
                    prefix_.string(), reason, remedy);
  };
  std::set<std::string> used;
  for (const TensorSpec& tensor : tensors_) {
    const std::vector<std::string> names = names_of(tensor);
    for (const std::string& name : names) {
      const auto found = bundle_.entries().find(*used.insert(key_of(name)).first);
      if (found == bundle_.entries().end()) refuse("it has no " + name);
      const std::vector<int64_t>& shape = found->second.shape;
      const std::vector<int64_t> expected = shape_of_part(tensor, name, std::ssize(names));
      if (shape == expected) continue;
      const std::string reason = fmt::format("{} has the shape {}, and not {}", name, shape, expected);
      const bool has_other_tokens = name.ends_with("/embedding") && !shape.empty() && shape.back() == expected.back();
      has_other_tokens ? refuse(reason, "vocabularies") : refuse(reason);
    }
  }
  for (const auto& [key, entry] : bundle_.entries()) {
    if (key.starts_with("model/") && key.ends_with(kValue) && key.find("/.OPTIMIZER_SLOT/") == std::string::npos &&
        !used.contains(key))
      refuse("it also has " + key.substr(0, key.size() - kValue.size()).substr(key.find('/') + 1));
  }
}

// What the checkpoint lacks is zero: a bias that is turned off, or the moments of a frozen layer.
std::vector<float> Variables::read(const TensorSpec& tensor, const std::string& slot) const {
  liveness::tick();
  std::vector<float> values;
  for (const std::string& name : names_of(tensor)) {
    const auto found = bundle_.entries().find(key_of(name, slot));
    if (found == bundle_.entries().end()) return std::vector<float>(tensor.size());
    if (found->second.shape != bundle_.entries().at(key_of(name)).shape)
      throw UserError("'{}' has moments of another shape than {}. Leave out --continue_from_checkpoint.",
                      prefix_.string(), name);
    std::vector<float> part = bundle_.read_floats(found->first);
    if (is_transposed(name)) part = transposed(part, found->second.shape[1]);
    values.insert(values.end(), part.begin(), part.end());
  }
  if (values.empty() || !tensor.vocabulary) return values.empty() ? std::vector<float>(tensor.size()) : values;
  const int64_t width = tensor.size() / tensor.shape[0];
  std::vector<float> ours;
  ours.reserve(tensor.size());
  for (const int64_t row : tokens_.at(static_cast<size_t>(*tensor.vocabulary)).rows)
    ours.insert(ours.end(), values.begin() + row * width, values.begin() + (row + 1) * width);
  return ours;
}

void Variables::write_weights(const Path& file) const {
  std::vector<ArrayInfo> arrays;
  arrays.reserve(tensors_.size());
  for (const TensorSpec& tensor : tensors_) arrays.push_back({tensor.name, tensor.shape});
  SafetensorsWriter writer(file, arrays);
  for (const TensorSpec& tensor : tensors_) writer.append(read(tensor, ""));
  writer.finish();
}

std::optional<int64_t> adam_steps_of(const TensorBundle& bundle) {
  const auto is_second_moment = [](const auto& entry) {
    return entry.first.ends_with("/.OPTIMIZER_SLOT/optimizer/v" + kValue);
  };
  if (!bundle.entries().contains(kSteps) || std::ranges::none_of(bundle.entries(), is_second_moment))
    return std::nullopt;
  return bundle.read_integer(kSteps);
}

void Variables::write_moments(const Path& file, float gradient_scale) const {
  std::vector<ArrayInfo> arrays;
  for (const TensorSpec& tensor : tensors_)
    arrays.insert(arrays.end(), {{tensor.name + "/adam_m", tensor.shape}, {tensor.name + "/adam_v", tensor.shape}});
  SafetensorsWriter writer(file, arrays);
  for (const TensorSpec& tensor : tensors_) {
    for (const auto& [slot, factor] : {std::pair{"m", gradient_scale}, {"v", gradient_scale * gradient_scale}}) {
      std::vector<float> values = read(tensor, slot);
      for (float& value : values) value *= factor;
      writer.append(values);
    }
  }
  writer.finish();
}

}  // namespace nmt::tf
