#include "convert/ctranslate2_export.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "checkpoint/saved_model.h"
#include "convert/ctranslate2_file.h"
#include "convert/ctranslate2_names.h"
#include "convert/ctranslate2_settings.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

struct Scalar {
  ct2::Type type = ct2::Type::kInt8;
  double value = 0;
};

std::map<std::string, Scalar> scalars_of(const ModelSpec& model) {
  std::map<std::string, Scalar> scalars = {{"encoder/embeddings_merge", {}},
                                           {"encoder/multi_query_attention", {}},
                                           {"decoder/alignment_layer", {ct2::Type::kInt16, -1}},
                                           {"decoder/alignment_heads", {ct2::Type::kInt16, 1}},
                                           {"decoder/alibi", {}},
                                           {"decoder/alibi_use_positive_positions", {}},
                                           {"decoder/scale_alibi", {}},
                                           {"decoder/start_from_zero_embedding", {}}};
  if (model.scale_outputs)
    scalars["decoder/scale_outputs"] = {ct2::Type::kFloat32, 1 / std::sqrt(model.decoder.num_units)};
  for (const Side side : kSides) {
    for (const ct2::Setting& setting : ct2::stack_settings()) {
      const auto value = setting.get(model.stack(side));
      if (!value) continue;
      for (const std::string& name : setting.names(model.stack(side), side)) scalars[name] = {setting.type, *value};
    }
  }
  return scalars;
}

void add_scalar(ct2::Writer& writer, const std::string& name, Scalar scalar) {
  const auto add_as = [&]<typename T> { writer.add(name, {}, scalar.type, std::vector{static_cast<T>(scalar.value)}); };
  if (scalar.type == ct2::Type::kInt8) add_as.operator()<int8_t>();
  if (scalar.type == ct2::Type::kInt16) add_as.operator()<int16_t>();
  if (scalar.type == ct2::Type::kInt32) add_as.operator()<int32_t>();
  if (scalar.type == ct2::Type::kFloat32) add_as.operator()<float>();
}

bool is_quantized(const std::string& name, ExportFormat format) {
  return name.ends_with("/weight") && (format == ExportFormat::kInt8 || format == ExportFormat::kInt8Float16);
}

// Each row has a scale of its own, which takes its largest magnitude to 127.
void add_as_int8(ct2::Writer& writer, const std::string& name, const ArrayInfo& array, std::span<const float> values) {
  const int64_t width = array.shape.at(1);
  std::vector<int8_t> quantized;
  std::vector<float> scales;
  for (int64_t first = 0; first < array.size(); first += width) {
    const auto row = values.subspan(first, width);
    const float largest = std::abs(std::ranges::max(row, {}, [](float value) { return std::abs(value); }));
    const float scale = scales.emplace_back(std::isnormal(largest) && std::isfinite(127 / largest) ? 127 / largest : 1);
    for (const float value : row) quantized.push_back(static_cast<int8_t>(std::lrint(value * scale)));
  }
  writer.add(name, array.shape, ct2::Type::kInt8, quantized);
  writer.add(name + "_scale", {array.shape[0]}, ct2::Type::kFloat32, scales);
}

void add_as_float16(ct2::Writer& writer, const std::string& name, const ArrayInfo& array,
                    std::span<const float> values) {
  constexpr float kLargestFloat16 = 65504;
  if (std::ranges::any_of(values, [](float value) { return std::abs(value) > kLargestFloat16; }))
    throw UserError("'{}' has a weight too large for float16. Export as ctranslate2 or ctranslate2_int8.", array.name);
  std::vector<_Float16> halves(values.size());
  std::ranges::transform(values, halves.begin(), [](float value) { return static_cast<_Float16>(value); });
  writer.add(name, array.shape, ct2::Type::kFloat16, halves);
}

void write_model_file(const Checkpoint& checkpoint, const ModelSpec& model, ExportFormat format, const Path& path) {
  SavedWeights weights({&checkpoint, 1});
  std::map<std::string, ArrayInfo> saved;
  for (const ArrayInfo& array : weights.arrays()) saved[array.name] = array;

  const auto names = ctranslate2_names(model, {});
  std::map<std::pair<std::string, int64_t>, std::string> first_names;  // By our name and the part.
  std::map<std::string, std::string> aliases;
  const auto scalars = scalars_of(model);
  size_t count = scalars.size();
  for (const auto& [theirs, part] : names) {
    const std::string& ours = part.tensor.name;
    if (!saved.contains(ours))
      throw UserError("'{}' has no '{}', so it is damaged. Use another checkpoint.", checkpoint.folder.string(), ours);
    if (const auto [first, is_new] = first_names.emplace(std::pair{ours, part.index}, theirs); is_new) {
      count += is_quantized(theirs, format) ? 2 : 1;
    } else {
      aliases[theirs] = first->second;
    }
  }

  ct2::Writer writer(path, count);
  for (const auto& [name, scalar] : scalars) add_scalar(writer, name, scalar);
  for (const auto& [ours, theirs] : first_names) {
    const TensorPart& part = names.at(theirs);
    const ArrayInfo array{ours.first, part.shape_within(saved[ours.first].shape)};
    std::vector<float> values = weights.read(saved[ours.first]);
    values.erase(values.begin(), values.begin() + part.index * array.size());
    values.resize(array.size());
    if (is_quantized(theirs, format)) {
      add_as_int8(writer, theirs, array, values);
    } else if (format == ExportFormat::kFloat16 || format == ExportFormat::kInt8Float16) {
      add_as_float16(writer, theirs, array, values);
    } else {
      writer.add(theirs, array.shape, ct2::Type::kFloat32, values);
    }
  }
  writer.finish(aliases);
}

}  // namespace

void write_ctranslate2(const Checkpoint& checkpoint, ExportFormat format, const Path& folder) {
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  const ModelSpec model = read_model_spec(checkpoint).without_lora();
  write_model_file(checkpoint, model, format, folder / "model.bin");

  const bool shared = pipeline.source.vocabulary() == pipeline.target.vocabulary();
  write_vocabulary(pipeline.source.vocabulary(), shared ? "shared" : "source", folder);
  if (!shared) write_vocabulary(pipeline.target.vocabulary(), "target", folder);

  const std::vector<std::string>& tokens = pipeline.target.vocabulary().tokens();
  const Json settings = {{"unk_token", tokens.back()},
                         {"bos_token", tokens[kBosId]},
                         {"eos_token", tokens[kEosId]},
                         {"decoder_start_token", kSpecialTokens.at(static_cast<size_t>(model.decoder_start_token))},
                         {"add_source_bos", pipeline.source_controls.start},
                         {"add_source_eos", pipeline.source_controls.end},
                         {"layer_norm_epsilon", model.norm_epsilon},
                         {"multi_query_attention", false}};
  write_file(folder / "config.json", settings.dump(2) + "\n");
}

}  // namespace nmt
