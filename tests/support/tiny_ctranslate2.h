#pragma once

#include "convert/ctranslate2_file.h"
#include "convert/ctranslate2_names.h"

namespace nmt {

// The smallest model that imports: width 4, one layer a side, no biases, and one table of five tokens.
inline void write_tiny_ctranslate2(const Path& folder, bool quantized, int8_t heads = 2) {
  std::map<std::string, std::vector<int64_t>> shapes;
  const StackSpec stack{.num_layers = 1, .pre_norm = false};
  for (const auto& [name, part] : ctranslate2_names({stack, stack}, {})) {
    const std::string& ours = part.tensor.name;
    const int64_t rows = ours.ends_with("self_attention/input/weight") ? 12 : ours.ends_with("memory/weight") ? 8 : 4;
    if (name.ends_with("gamma") || name.ends_with("beta")) shapes[name] = {4};
    if (name.ends_with("weight") && name.find("/layer_") != std::string::npos) shapes[name] = {rows, 4};
  }
  const std::string table = "decoder/embeddings/weight";
  ct2::Writer writer(folder / "model.bin", shapes.size() + (quantized ? 4 : 3));
  writer.add("num_heads", {}, ct2::Type::kInt8, std::vector<int8_t>{heads});
  writer.add("pre_norm", {}, ct2::Type::kInt8, std::vector<int8_t>{0});
  if (quantized) {
    writer.add(table, {5, 4}, ct2::Type::kInt8, std::vector<int8_t>(20, 3));
    writer.add(table + "_scale", {5}, ct2::Type::kFloat32, std::vector<float>{1, 2, 3, 4, 6});
  } else {
    writer.add(table, {5, 4}, ct2::Type::kFloat32, std::vector<float>(20, 1));
  }
  for (const auto& [name, shape] : shapes)
    writer.add(name, shape, ct2::Type::kFloat16, std::vector<uint16_t>(shape[0] * (shape.size() == 2 ? 4 : 1), 0x3c00));
  writer.finish({{"encoder/embeddings/weight", table}, {"decoder/projection/weight", table}});
  write_file(folder / "shared_vocabulary.txt", "</s>\na\n<s>\nb\n");
}

}  // namespace nmt
