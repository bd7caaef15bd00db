#include "convert/huggingface/weight_export.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace nmt::hf {

TokenId decoder_start_of(const ModelSpec& model, const Vocabulary& target) {
  return model.decoder_start_token == StartToken::kUnknown ? target.unknown_id()
                                                           : static_cast<TokenId>(model.decoder_start_token);
}

WeightExporter::WeightExporter(const Checkpoint& checkpoint, SavedWeights::View view, const ModelSpec& model,
                               const TextPipeline& pipeline, const ExportedTokenizer& tokenizer, Family family)
    : weights_({&checkpoint, 1}, view), model_(model), tokenizer_(tokenizer), family_(family) {
  for (const TensorSpec& tensor : tensors_of(model, pipeline.vocabulary())) tensors_[tensor.name] = tensor;
  for (const auto& [name, tensor] : tensors_) {
    if (tensor.is_constant) require_sinusoids(tensor);
  }
  bias_ = read_stored(kOutputLayerGroup + "/bias");
  const TokenIds& order = tokenizer.order(Side::kTarget);
  // M2M100 has one number of rows for both sides, and those that the target lacks must be ruled out.
  const bool has_spare_rows = tokenizer.stacks_vocabularies() || rows(Side::kTarget) > std::ssize(order);
  const bool has_bias = std::ranges::any_of(order, [&](TokenId id) { return id >= 0 && bias_[id] != 0; });
  if (has_bias && family == Family::kT5)
    throw UserError("this model has an output bias, which T5 can't hold. Export as ctranslate2.");
  folds_bias_ = family == Family::kM2m100 && (has_bias || has_spare_rows);
  if (family != Family::kMarian || view == SavedWeights::View::kBase) return;
  const TensorSpec& table = tensors_.at(embedding_group(model, Side::kTarget) + "/weight");
  start_row_.resize(table.shape[1]);
  weights_.read({table.name, table.shape}, start_row_,
                decoder_start_of(model, pipeline.target.vocabulary()) * table.shape[1]);
}

int64_t WeightExporter::rows(Side side) const {
  const auto size = [&](Side each) { return std::ssize(tokenizer_.order(each)); };
  return family_ == Family::kMarian ? size(side) : std::max(size(Side::kSource), size(Side::kTarget));
}

// In version 4, a T5 is tied exactly if it scales its outputs.
bool WeightExporter::ties_output() const {
  return model_.shares_output_embeddings() && !folds_bias_ && (family_ != Family::kT5 || model_.scale_outputs) &&
         (model_.shares_input_embeddings() || family_ == Family::kMarian);
}

void WeightExporter::write(const Path& path) {
  add_tables();
  for (const auto& entry : tensors_) add_layer(entry.second);
  SafetensorsWriter writer(path, arrays_, {{"format", "pt"}});
  for (const auto& make : makers_) writer.append(make());
  writer.finish();
}

// CTranslate2's converter starts Marian's decoder from zeros, and training moves that row. So it is taken off every
// row, which changes all logits of a tied output layer alike, and the first layers get it back through their biases.
std::vector<float> WeightExporter::read(const std::string& name) {
  std::vector<float> values = read_stored(name);
  if (start_row_.empty()) return values;
  if (name == embedding_group(model_, Side::kTarget) + "/weight") {
    for (size_t i = 0; i < values.size(); ++i) values[i] -= start_row_[i % start_row_.size()];
  }
  make_up_for_start_row(name, Side::kTarget, values);
  if (model_.shares_input_embeddings()) make_up_for_start_row(name, Side::kSource, values);
  return values;
}

void WeightExporter::make_up_for_start_row(const std::string& name, Side side, std::vector<float>& bias) {
  const std::string attention = stack_name(side) + "/layers/0/self_attention/";
  const size_t width = start_row_.size();
  const double scale = model_.stack(side).scale_embeddings ? std::sqrt(width) : 1;
  if (name == attention + "output/bias") {  // For the residual connection.
    for (size_t i = 0; i < width; ++i) bias[i] += static_cast<float>(scale * start_row_[i]);
  } else if (name == attention + "input/bias") {
    const std::vector<float> weight = read_stored(attention + "input/weight");
    for (size_t i = 0; i < bias.size(); ++i)
      bias[i] +=
          static_cast<float>(scale * std::inner_product(start_row_.begin(), start_row_.end(), &weight[i * width], 0.0));
  }
}

void WeightExporter::add(ArrayInfo array, std::function<std::vector<float>()> make) {
  arrays_.push_back(std::move(array));
  makers_.push_back(std::move(make));
}

void WeightExporter::add_tables() {
  const TableNames names(family_);
  const int64_t width = model_.decoder.num_units;
  const auto add_input = [&](const std::string& name, Side side) {
    add({name, {rows(side), width}}, [this, side] { return input_table(side); });
  };
  if (model_.shares_input_embeddings() || family_ == Family::kM2m100) add_input(names.shared, Side::kSource);
  if (!model_.shares_input_embeddings() || (!ties_output() && family_ != Family::kT5)) {
    add_input(names.source, Side::kSource);
    add_input(names.target, Side::kTarget);
  }
  if (!ties_output()) add({names.output, {rows(Side::kTarget), width}}, [this] { return output_table(); });
  if (family_ == Family::kMarian)
    add({names.output_bias, {1, rows(Side::kTarget)}}, [this] { return reordered(bias_, Side::kTarget, 1); });
}

void WeightExporter::add_layer(const TensorSpec& tensor) {
  if (tensor.vocabulary || tensor.is_constant) return;
  const std::vector<std::string> parts = names_of(tensor, model_, family_);
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    ArrayInfo array{parts[index], tensor.shape};
    array.shape[0] /= std::ssize(parts);
    add(array, [this, &tensor, index, size = array.size()] {
      std::vector<float> values = read(tensor.name);
      if (folds_bias_ && tensor.group_name == "decoder/layer_norm") {
        const bool is_gain = tensor.name.ends_with("gamma");
        std::ranges::fill(values, is_gain ? 1 : 0);
        values[0] = is_gain ? 0 : 1;
      }
      return std::vector(values.begin() + index * size, values.begin() + (index + 1) * size);
    });
  }
}

// transformers computes them.
void WeightExporter::require_sinusoids(const TensorSpec& tensor) {
  if (!is_sinusoid_table(read_stored(tensor.name), family_, model_.decoder, tokenizer_.id_of(kPadId).value_or(0)))
    throw UserError("this model's position table is not that of Hugging Face's models. Export as ctranslate2.");
}

std::vector<float> WeightExporter::reordered(const std::vector<float>& values, Side side, int64_t width) const {
  std::vector<float> theirs(rows(side) * width);
  const TokenIds& order = tokenizer_.order(side);
  for (int64_t id = 0; id < std::ssize(order); ++id) {
    if (order[id] != ExportedTokenizer::kNoToken) std::copy_n(&values[order[id] * width], width, &theirs[id * width]);
  }
  return theirs;
}

// Of the common tokens of two stacked vocabularies, only the encoder reads </s>.
std::vector<float> WeightExporter::input_table(Side side) {
  const int64_t width = model_.decoder.num_units;
  const auto table_of = [&](Side each) {
    return reordered(read(embedding_group(model_, each) + "/weight"), each, width);
  };
  if (!tokenizer_.stacks_vocabularies()) return table_of(side);
  std::vector<float> table = table_of(Side::kTarget);
  const std::vector<float> source = table_of(Side::kSource);
  const TokenIds& order = tokenizer_.order(Side::kSource);
  for (int64_t id = 0; id < std::ssize(order); ++id) {
    if (order[id] >= kEosId) std::copy_n(&source[id * width], width, &table[id * width]);
  }
  return table;
}

std::vector<float> WeightExporter::output_table() {
  const int64_t width = model_.decoder.num_units;
  std::vector<float> table = reordered(read(output_weight_group(model_) + "/weight"), Side::kTarget, width);
  if (model_.scale_outputs) {
    for (float& value : table) value /= static_cast<float>(std::sqrt(width));
  }
  if (folds_bias_) fold_bias_into(table);
  return table;
}

// M2M100 has no output bias. But the last norm's units sum to zero before its gain, so the first one follows from the
// others. That unit becomes a constant 1 instead, and its column of the output layer is the bias.
void WeightExporter::fold_bias_into(std::vector<float>& table) {
  constexpr double kRuledOut = -1e4;
  const int64_t width = model_.decoder.num_units;
  const std::vector<float> gain = read("decoder/layer_norm/gamma");
  const std::vector<float> shift = read("decoder/layer_norm/beta");
  const TokenIds& order = tokenizer_.order(Side::kTarget);
  for (int64_t id = 0; id < rows(Side::kTarget); ++id) {
    const std::span row = std::span(table).subspan(id * width, width);
    const bool is_token = id < std::ssize(order) && order[id] != ExportedTokenizer::kNoToken;
    const double bias =
        std::inner_product(row.begin(), row.end(), shift.begin(), is_token ? double{bias_[order[id]]} : kRuledOut);
    for (int64_t i = 1; i < width; ++i) row[i] = row[i] * gain[i] - row[0] * gain[0];
    row[0] = static_cast<float>(bias);
  }
}

}  // namespace nmt::hf
