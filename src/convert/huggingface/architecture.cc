#include "convert/huggingface/architecture.h"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace nmt::hf {
namespace {

constexpr int64_t kMostPositions = 16384;

// Their names, by FfnActivation's enumerators. The first is the one that is written.
const std::array<std::vector<std::string>, 4> kActivationNames = {
    {{"relu"}, {"gelu", "gelu_python"}, {"swish", "silu"}, {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"}}};

// One of our keys, and theirs for the encoder and the decoder.
struct KeyNames {
  const char* ours;
  const char* encoder;
  const char* decoder = nullptr;
};

const std::vector<KeyNames> kFairseqKeys = {{"num_layers", "encoder_layers", "decoder_layers"},
                                            {"num_units", "d_model"},
                                            {"num_heads", "encoder_attention_heads", "decoder_attention_heads"},
                                            {"ffn_inner_dim", "encoder_ffn_dim", "decoder_ffn_dim"},
                                            {"scale_embeddings", "scale_embedding"},
                                            {"position_table", "max_position_embeddings"},
                                            {"dropout", "dropout"},
                                            {"attention_dropout", "attention_dropout"},
                                            {"ffn_dropout", "activation_dropout"}};

const std::vector<KeyNames> kT5Keys = {{"num_layers", "num_layers", "num_decoder_layers"},
                                       {"num_units", "d_model"},
                                       {"num_heads", "num_heads"},
                                       {"head_dim", "d_kv"},
                                       {"ffn_inner_dim", "d_ff"},
                                       {"position_buckets", "relative_attention_num_buckets"},
                                       {"bucket_max_distance", "relative_attention_max_distance"},
                                       {"norm_epsilon", "layer_norm_epsilon"},
                                       {"dropout", "dropout_rate"},
                                       {"attention_dropout", "dropout_rate"},
                                       {"ffn_dropout", "dropout_rate"}};

Json defaults_of(const std::string& model_type) {
  if (family_of(model_type) == Family::kT5) {
    Json keys = Json::parse(R"({"d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8,
        "relative_attention_num_buckets": 32, "relative_attention_max_distance": 128, "layer_norm_epsilon": 1e-6,
        "dropout_rate": 0.1, "feed_forward_proj": "relu", "pad_token_id": 0, "eos_token_id": 1})");
    if (model_type == "mt5")
      keys.update({{"d_ff", 1024}, {"num_layers", 8}, {"num_heads", 6}, {"feed_forward_proj", "gated-gelu"}});
    return keys;
  }
  Json keys = Json::parse(R"({"d_model": 1024, "encoder_layers": 12, "decoder_layers": 12, "encoder_ffn_dim": 4096,
      "decoder_ffn_dim": 4096, "encoder_attention_heads": 16, "decoder_attention_heads": 16, "dropout": 0.1,
      "activation_dropout": 0, "max_position_embeddings": 1024})");
  keys.update(Json::parse(model_type == "marian" ? R"({"activation_function": "gelu", "scale_embedding": false,
      "attention_dropout": 0, "pad_token_id": 58100, "eos_token_id": 0, "decoder_start_token_id": 58100})"
                                                 : R"({"activation_function": "relu", "scale_embedding": true,
      "attention_dropout": 0.1, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2})"));
  return keys;
}

FfnActivation activation_named(const std::string& name) {
  const auto* found =
      std::ranges::find_if(kActivationNames, [&](const auto& names) { return std::ranges::count(names, name) > 0; });
  if (found == kActivationNames.end())
    throw UserError(
        "this model can't be imported: its activation is '{}', which nmt-train lacks. Choose another model.", name);
  return static_cast<FfnActivation>(found - kActivationNames.begin());
}

}  // namespace

Family family_of(const std::string& model_type) {
  if (const FamilyTraits* traits = traits_of(model_type)) return traits->family;
  throw UserError(
      "this model can't be imported: its model_type is '{}'. Choose one of the types marian (OPUS-MT), m2m_100 (NLLB "
      "too), t5 (MADLAD too) or mt5.",
      model_type.substr(0, 80));
}

Json with_defaults(Json config) {
  const Json defaults = defaults_of(config.at("model_type"));
  for (const auto& [key, value] : defaults.items()) {
    if (config[key].is_null()) config[key] = value;
  }
  if (config["num_decoder_layers"].is_null()) config["num_decoder_layers"] = config["num_layers"];
  if (config["decoder_start_token_id"].is_null()) config["decoder_start_token_id"] = config["pad_token_id"];
  return config;
}

ModelSpec spec_of(const Json& config) {
  const Family family = family_of(config.at("model_type"));
  Json keys = {{"pre_norm", family != Family::kMarian}, {"output_layer_bias", family == Family::kMarian}};
  for (const auto& [ours, encoder, decoder] : family == Family::kT5 ? kT5Keys : kFairseqKeys)
    keys[ours] = decoder != nullptr ? Json::array({config.at(encoder), config.at(decoder)}) : config.at(encoder);
  std::string activation = config.at(family == Family::kT5 ? "feed_forward_proj" : "activation_function");
  if (family == Family::kT5) {
    const bool is_gated = activation.starts_with("gated-");
    activation = activation == "gated-gelu" ? "gelu_new" : activation.substr(is_gated ? 6 : 0);
    // Version 5 writes tie_word_embeddings: true for every model.
    const bool scales = config.at("model_type") == "t5" &&
                        config.value("scale_decoder_outputs", config.value("tie_word_embeddings", true));
    keys.update({{"norm", "rms"},
                 {"positions", "buckets"},
                 {"ffn_gated", is_gated},
                 {"mha_bias", false},
                 {"ffn_bias", false},
                 {"scale_attention_scores", false},
                 {"scale_embeddings", false},
                 {"scale_outputs", scales}});
  }
  if (family != Family::kT5 && keys["position_table"] > kMostPositions)
    throw UserError(
        "this model can't be imported: it has over {} positions. Lower max_position_embeddings in its config.json.",
        kMostPositions);
  if (family == Family::kM2m100 && config.at("pad_token_id") == 0)
    keys["position_table"] = 0;  // Its sinusoids are ours then.
  ModelSpec model;
  model.set_both(&StackSpec::ffn_activation, activation_named(activation));
  try {
    return model_from_yaml(keys.dump(), model);
  } catch (const UserError& error) {
    throw UserError("this model can't be imported, since its config.json amounts to this: {}", error.what());
  }
}

Json config_of(const ModelSpec& model, const std::string& model_type) {
  const StackSpec& encoder = model.encoder;
  const StackSpec& decoder = model.decoder;
  const std::string activation = kActivationNames.at(static_cast<size_t>(decoder.ffn_activation)).front();
  const Family family = family_of(model_type);
  Json config = {{"model_type", model_type}, {"is_encoder_decoder", true}, {"d_model", decoder.num_units}};
  if (family == Family::kT5) {
    config.update(
        {{"architectures", {model_type == "t5" ? "T5ForConditionalGeneration" : "MT5ForConditionalGeneration"}},
         {"num_layers", encoder.num_layers},
         {"num_decoder_layers", decoder.num_layers},
         {"num_heads", decoder.num_heads},
         {"d_kv", decoder.head_depth()},
         {"d_ff", decoder.ffn_inner_dim},
         {"relative_attention_num_buckets", decoder.position_buckets},
         {"relative_attention_max_distance", decoder.bucket_max_distance},
         {"layer_norm_epsilon", model.norm_epsilon},
         {"dropout_rate", model.dropout},
         {"feed_forward_proj", !decoder.ffn_gated         ? activation
                               : activation == "gelu_new" ? "gated-gelu"
                                                          : "gated-" + activation},
         {"scale_decoder_outputs", model.scale_outputs}});
    return config;
  }
  config.update({{"architectures", {family == Family::kMarian ? "MarianMTModel" : "M2M100ForConditionalGeneration"}},
                 {"encoder_layers", encoder.num_layers},
                 {"decoder_layers", decoder.num_layers},
                 {"encoder_attention_heads", encoder.num_heads},
                 {"decoder_attention_heads", decoder.num_heads},
                 {"encoder_ffn_dim", encoder.ffn_inner_dim},
                 {"decoder_ffn_dim", decoder.ffn_inner_dim},
                 {"encoder_layerdrop", 0.0},
                 {"decoder_layerdrop", 0.0},
                 {"scale_embedding", decoder.scale_embeddings},
                 {"max_position_embeddings", decoder.position_table > 0 ? decoder.position_table : 1024},
                 {"activation_function", activation},
                 {"dropout", model.dropout},
                 {"attention_dropout", model.attention_dropout},
                 {"activation_dropout", model.ffn_dropout},
                 {"pad_token_id", decoder.position_table > 0 ? 1 : 0}});
  return config;
}

std::vector<float> sinusoid_table(Family family, const StackSpec& stack, int64_t pad_id) {
  const int64_t half = stack.num_units / 2;
  std::vector<float> table(stack.position_table * stack.num_units);
  for (int64_t column = 0; column < half; ++column) {
    const double frequency =
        std::pow(10000.0, -static_cast<double>(column) /
                              static_cast<double>(family == Family::kMarian ? half : std::max<int64_t>(half - 1, 1)));
    for (int64_t row = 0; row < stack.position_table; ++row) {
      const double angle = static_cast<double>(family == Family::kMarian ? row : row + pad_id + 1) * frequency;
      table[row * stack.num_units + column] = static_cast<float>(std::sin(angle));
      table[row * stack.num_units + half + column] = static_cast<float>(std::cos(angle));
    }
  }
  return table;
}

bool is_sinusoid_table(const std::vector<float>& table, Family family, const StackSpec& stack, int64_t pad_id) {
  const auto is_near = [](float first, float second) { return std::abs(first - second) < 0.01F; };
  return std::ssize(table) == stack.position_table * stack.num_units &&
         std::ranges::equal(table, sinusoid_table(family, stack, pad_id), is_near);
}

std::vector<std::string> names_of(const TensorSpec& tensor, const ModelSpec& model, Family family) {
  // A part of our names, and theirs for each block of rows. The first that is found is replaced.
  using Renames = std::vector<std::pair<std::string, std::vector<std::string>>>;
  const bool is_encoder = tensor.name.starts_with("encoder");
  const std::string ffn = is_encoder ? "/layer.1" : "/layer.2";
  const bool is_gated = (is_encoder ? model.encoder : model.decoder).ffn_gated;
  const Renames t5 = {
      {"/self_attention/input", {"/layer.0.SelfAttention.q", "/layer.0.SelfAttention.k", "/layer.0.SelfAttention.v"}},
      {"/self_attention/output", {"/layer.0.SelfAttention.o"}},
      {"/self_attention/", {"/layer.0/"}},
      {"/attention/input", {"/layer.1.EncDecAttention.q"}},
      {"/attention/memory", {"/layer.1.EncDecAttention.k", "/layer.1.EncDecAttention.v"}},
      {"/attention/output", {"/layer.1.EncDecAttention.o"}},
      {"/attention/", {"/layer.1/"}},
      {"/ffn/input", is_gated ? std::vector{ffn + ".DenseReluDense.wi_0", ffn + ".DenseReluDense.wi_1"}
                              : std::vector{ffn + ".DenseReluDense.wi"}},
      {"/ffn/output", {ffn + ".DenseReluDense.wo"}},
      {"/ffn/", {ffn + "/"}},
      {"/positions/bucket_bias", {"/block.0.layer.0.SelfAttention.relative_attention_bias.weight"}},
      {"/layer_norm", {"/final_layer_norm"}}};
  const Renames fairseq = {{"/self_attention/input", {"/self_attn.q_proj", "/self_attn.k_proj", "/self_attn.v_proj"}},
                           {"/self_attention/output", {"/self_attn.out_proj"}},
                           {"/self_attention/", {"/self_attn_"}},
                           {"/attention/input", {"/encoder_attn.q_proj"}},
                           {"/attention/memory", {"/encoder_attn.k_proj", "/encoder_attn.v_proj"}},
                           {"/attention/output", {"/encoder_attn.out_proj"}},
                           {"/attention/", {"/encoder_attn_"}},
                           {"/ffn/input", {"/fc1"}},
                           {"/ffn/output", {"/fc2"}},
                           {"/ffn/", {"/final_"}},
                           {"/layer_norm", {"/layer_norm"}}};
  std::vector<std::string> names;
  for (const auto& [ours, theirs] : family == Family::kT5 ? t5 : fairseq) {
    if (!names.empty() || tensor.name.find(ours) == std::string::npos) continue;
    for (const std::string& part : theirs) names.push_back(boost::replace_first_copy(tensor.name, ours, part));
  }
  for (std::string& name : names) {
    boost::replace_first(name, "/gamma", "/weight");
    boost::replace_first(name, "/beta", "/bias");
    if (family == Family::kT5) boost::replace_first(name, "/layers/", "/block/");
    if (family != Family::kT5) name.insert(0, "model/");
    std::ranges::replace(name, '/', '.');
  }
  return names;
}

TableNames::TableNames(Family family) {
  const std::string start = family == Family::kT5 ? "" : "model.";
  shared = start + "shared.weight";
  source = start + "encoder.embed_tokens.weight";
  target = start + "decoder.embed_tokens.weight";
}

}  // namespace nmt::hf
