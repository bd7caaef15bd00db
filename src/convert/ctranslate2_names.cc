#include "convert/ctranslate2_names.h"

#include <boost/algorithm/string/replace.hpp>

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

std::map<std::string, TensorSpec> ctranslate2_names(const ModelSpec& model, VocabularySizes vocabulary) {
  const std::multimap<std::string, std::string> token_tables = {
      {embedding_group(model, Side::kSource) + "/weight", "encoder/embeddings_0/weight"},
      {embedding_group(model, Side::kTarget) + "/weight", "decoder/embeddings/weight"},
      {output_weight_group(model) + "/weight", "decoder/projection/weight"}};
  std::map<std::string, TensorSpec> names;
  for (const TensorSpec& tensor : tensors_of(model, vocabulary)) {
    const auto [first, end] = token_tables.equal_range(tensor.name);
    for (auto table = first; table != end; ++table) names[table->second] = tensor;
    if (first != end) continue;
    std::string name = tensor.name;
    for (const auto& [ours, theirs] : kRenames) boost::replace_first(name, ours, theirs);
    names[name] = tensor;
  }
  return names;
}

}  // namespace nmt
