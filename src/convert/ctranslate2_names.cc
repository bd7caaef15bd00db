#include "convert/ctranslate2_names.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace nmt {
namespace {

// Parts of our names, and CTranslate2's for them. They are replaced in this order.
constexpr std::array<std::pair<const char*, const char*>, 7> kRenames = {{
    {"/layers/", "/layer_"},
    {"/input/", "/linear_0/"},
    {"/memory/", "/linear_1/"},
    {"/attention/output/", "/attention/linear_2/"},
    {"/output/", "/linear_1/"},
    {"/positions/", "/position_encodings/"},
    {"/output_layer/", "/projection/"},
}};

}  // namespace

std::map<std::string, TensorPart> ctranslate2_names(const ModelSpec& model, VocabularySizes vocabulary) {
  // Ours that it has under other names altogether, or more than once.
  std::multimap<std::string, std::string> shared = {
      {embedding_group(model, Side::kSource) + "/weight", "encoder/embeddings_0/weight"},
      {embedding_group(model, Side::kTarget) + "/weight", "decoder/embeddings/weight"},
      {output_weight_group(model) + "/weight", "decoder/projection/weight"}};
  for (const Side side : kSides) {
    for (int64_t layer = 0; layer < model.stack(side).num_layers; ++layer) {
      shared.emplace(positions_group(side) + "/bucket_bias",
                     fmt::format("{}/layer_{}/self_attention/relative_attention_bias", stack_name(side), layer));
    }
  }
  std::map<std::string, TensorPart> names;
  for (const TensorSpec& tensor : tensors_of(model, vocabulary)) {
    const auto [first, end] = shared.equal_range(tensor.name);
    for (auto each = first; each != end; ++each) names[each->second] = {tensor};
    if (first != end) continue;
    std::string name = tensor.name;
    for (const auto& [ours, theirs] : kRenames) boost::replace_first(name, ours, theirs);
    const bool is_gated = (name.starts_with("encoder") ? model.encoder : model.decoder).ffn_gated &&
                          name.find("/ffn/linear_0/") != std::string::npos;
    names[name] = {tensor, 0, is_gated ? 2 : 1};
    if (is_gated) names[boost::replace_first_copy(name, "/linear_0/", "/linear_0_noact/")] = {tensor, 1, 2};
  }
  return names;
}

}  // namespace nmt
