#include "convert/ctranslate2_export.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/saved_model.h"
#include "convert/ctranslate2_file.h"
#include "convert/ctranslate2_names.h"

namespace nmt {
namespace {

// Two settings of each side take 16 bits; the rest take 8.
std::map<std::string, int64_t> ctranslate2_settings(const ModelSpec& model) {
  std::map<std::string, int64_t> settings = {{"encoder/embeddings_merge", 0},
                                             {"encoder/multi_query_attention", 0},
                                             {"decoder/alignment_layer", -1},
                                             {"decoder/alignment_heads", 1},
                                             {"decoder/alibi", 0},
                                             {"decoder/alibi_use_positive_positions", 0},
                                             {"decoder/scale_alibi", 0},
                                             {"decoder/start_from_zero_embedding", 0}};
  for (const Side each : kSides) {
    const StackSpec& stack = model.stack(each);
    const std::string side = stack_name(each);
    settings[side + "/num_heads"] = stack.num_heads;
    settings[side + "/pre_norm"] = stack.pre_norm ? 1 : 0;
    settings[side + "/scale_embeddings"] = 1;
    settings[side + "/activation"] =
        static_cast<uint8_t>(kCtranslate2Activations[static_cast<size_t>(stack.ffn_activation)]);
  }
  return settings;
}

void add_setting(ct2::Writer& writer, const std::string& name, int64_t value) {
  if (name.ends_with("_heads") || name.ends_with("_layer")) {
    writer.add(name, {}, ct2::Type::kInt16, std::vector{static_cast<int16_t>(value)});
  } else {
    writer.add(name, {}, ct2::Type::kInt8, std::vector{static_cast<int8_t>(value)});
  }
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

  std::map<std::string, std::string> first_names;  // By our name.
  std::map<std::string, std::string> aliases;
  const auto settings = ctranslate2_settings(model);
  size_t count = settings.size();
  for (const auto& [theirs, tensor] : ctranslate2_names(model, {})) {
    const std::string& ours = tensor.name;
    if (!saved.contains(ours))
      throw UserError("'{}' has no '{}', so it is damaged. Use another checkpoint.", checkpoint.folder.string(), ours);
    if (const auto [first, is_new] = first_names.emplace(ours, theirs); is_new) {
      count += is_quantized(theirs, format) ? 2 : 1;
    } else {
      aliases[theirs] = first->second;
    }
  }

  ct2::Writer writer(path, count);
  for (const auto& [name, value] : settings) add_setting(writer, name, value);
  for (const auto& [ours, theirs] : first_names) {
    const std::vector<float> values = weights.read(saved[ours]);
    if (is_quantized(theirs, format)) {
      add_as_int8(writer, theirs, saved[ours], values);
    } else if (format == ExportFormat::kFloat16 || format == ExportFormat::kInt8Float16) {
      add_as_float16(writer, theirs, saved[ours], values);
    } else {
      writer.add(theirs, saved[ours].shape, ct2::Type::kFloat32, values);
    }
  }
  writer.finish(aliases);
}

}  // namespace

void write_ctranslate2(const Checkpoint& checkpoint, ExportFormat format, const Path& folder) {
  const TextCodec codec = read_codec(checkpoint.folder);
  const ModelSpec model = read_model_spec(checkpoint);
  write_model_file(checkpoint, model, format, folder / "model.bin");

  const bool shared = codec.source.vocabulary() == codec.target.vocabulary();
  write_vocabulary(codec.source.vocabulary(), shared ? "shared" : "source", folder);
  if (!shared) write_vocabulary(codec.target.vocabulary(), "target", folder);

  const std::vector<std::string>& tokens = codec.target.vocabulary().tokens();
  const Json settings = {{"unk_token", tokens.back()},
                         {"bos_token", tokens[kBosId]},
                         {"eos_token", tokens[kEosId]},
                         {"decoder_start_token", tokens[kBosId]},
                         {"add_source_bos", codec.source_controls.start},
                         {"add_source_eos", codec.source_controls.end},
                         {"layer_norm_epsilon", 1e-5},
                         {"multi_query_attention", false}};
  write_file(folder / "config.json", settings.dump(2) + "\n");
}

}  // namespace nmt
