#include "convert/ctranslate2_names.h"

#include <fmt/format.h>

#include <vector>

namespace nmt {

std::map<std::string, std::string> ctranslate2_names(const ModelSpec& model) {
  std::map<std::string, std::string> names;
  const auto add = [&](const std::string& theirs, const std::string& ours, std::initializer_list<const char*> arrays) {
    for (const char* array : arrays) names[fmt::format("{}/{}", theirs, array)] = fmt::format("{}/{}", ours, array);
  };
  const auto add_sublayer = [&](const std::string& side, int64_t layer, const std::string& kind,
                                const std::vector<std::string>& linears) {
    const std::string theirs = fmt::format("{}/layer_{}/{}", side, layer, kind);
    const std::string ours = fmt::format("{}/layers/{}/{}", side, layer, kind);
    add(theirs + "/layer_norm", ours + "/layer_norm", {"gamma", "beta"});
    for (size_t i = 0; i < linears.size(); ++i)
      add(fmt::format("{}/linear_{}", theirs, i), fmt::format("{}/{}", ours, linears[i]), {"weight", "bias"});
    if (kind == "self_attention" && model.maximum_relative_position > 0)
      add(theirs, ours, {"relative_position_keys", "relative_position_values"});
  };
  for (const auto& [side, layers] :
       std::map<std::string, int64_t>{{"encoder", model.encoder_layers}, {"decoder", model.decoder_layers}}) {
    for (int64_t layer = 0; layer < layers; ++layer) {
      add_sublayer(side, layer, "self_attention", {"input", "output"});
      if (side == "decoder") add_sublayer(side, layer, "attention", {"input", "memory", "output"});
      add_sublayer(side, layer, "ffn", {"input", "output"});
    }
    if (model.position_table > 0) add(side + "/position_encodings", side + "/positions", {"encodings"});
    if (model.pre_norm) add(side + "/layer_norm", side + "/layer_norm", {"gamma", "beta"});
  }
  const std::string target_table = model.shares_input_embeddings() ? "embeddings/shared" : "embeddings/target";
  add("encoder/embeddings_0", model.shares_input_embeddings() ? target_table : "embeddings/source", {"weight"});
  add("decoder/embeddings", target_table, {"weight"});
  add("decoder/projection", model.shares_output_embeddings() ? target_table : "decoder/output_layer", {"weight"});
  add("decoder/projection", "decoder/output_layer", {"bias"});
  return names;
}

}  // namespace nmt
