#include "config/transformer_arguments.h"

#include <fmt/format.h>

#include <set>

#include "base/log.h"
#include "base/yaml_section.h"

namespace nmt {
namespace {

using python::Value;

// In the order of the constructor.
const std::vector<std::string> kTransformerArguments = {"source_inputter",
                                                        "target_inputter",
                                                        "num_layers",
                                                        "num_units",
                                                        "num_heads",
                                                        "ffn_inner_dim",
                                                        "dropout",
                                                        "attention_dropout",
                                                        "ffn_dropout",
                                                        "ffn_activation",
                                                        "mha_bias",
                                                        "position_encoder_class",
                                                        "share_embeddings",
                                                        "share_encoders",
                                                        "maximum_relative_position",
                                                        "attention_reduction",
                                                        "pre_norm",
                                                        "output_layer_bias"};

bool is_none(const Value& value) { return value.kind == Value::Kind::kData && value.data.is_null(); }

std::string word_of(const Value& value) {
  return value.data.is_string() ? value.data.get<std::string>()
                                : std::string(value.kind == Value::Kind::kName ? value.last_name() : "");
}

// Null for one that we lack. OpenNMT-tf's own gelu is the approximate one.
Json activation_of(const Value& value) {
  const std::string name = word_of(value);
  if (name == "gelu") return value.name.find("layers") != std::string::npos ? "gelu_tanh" : "gelu";
  return name == "relu" ? Json("relu") : name == "swish" || name == "silu" ? Json("swish") : Json();
}

Json sharing_named(const Value& value) {
  const std::vector<std::string> levels = {"none", "source_target_input", "target", "all", "auto"};
  const std::string name = ascii_lowercase(word_of(value));
  if (value.data.is_number_unsigned() && value.data < levels.size()) return levels[value.data.get<size_t>()];
  return std::ranges::count(levels, name) > 0 ? Json(name) : Json();
}

void check_inputter(const std::string& name, const Value& inputter, const Json& width, const LineFault& refuse) {
  if (is_none(inputter)) return;
  if (inputter.kind != Value::Kind::kCall || inputter.last_name() != "WordEmbedder")
    return refuse(inputter.line,
                  name + " must be one WordEmbedder, since a model has one source and no source features");
  for (size_t i = 0; i < inputter.arguments.size(); ++i) {
    const std::string keyword = !inputter.keywords[i].empty() ? inputter.keywords[i]
                                : i == 0                      ? "embedding_size"
                                                              : "dropout";
    const Value& value = inputter.arguments[i];
    if (keyword == "embedding_size") {
      if (value.data != width) refuse(value.line, "embedding_size must be num_units");
    } else if (keyword == "dropout" && value.data.is_number()) {
      if (value.data != 0)
        log::info("Note: the dropout of {} has no effect: embeddings get model.dropout alone.", name);
    } else if (keyword != "vocabulary_file_key" && keyword != "dtype") {
      refuse(value.line, fmt::format("a WordEmbedder has no {} here", keyword));
    }
  }
}

// Sinusoids and relative positions take each other's place here.
void check_positions(const std::map<std::string, Value>& given, const Json& keys, int line, const LineFault& refuse) {
  const auto found = given.find("position_encoder_class");
  const bool has_none = found != given.end() && is_none(found->second);
  const bool has_sinusoids = found == given.end() || found->second.last_name() == "SinusoidalPositionEncoder";
  if (keys.contains("maximum_relative_position") ? !has_none : !has_sinusoids)
    refuse(found != given.end() ? found->second.line : line,
           "positions must be sinusoids alone, or maximum_relative_position with position_encoder_class=None");
}

}  // namespace

Json model_keys_of_transformer(const Value& call, const LineFault& refuse) {
  std::map<std::string, Value> given;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const std::string& keyword =
        call.keywords[i].empty() && i < kTransformerArguments.size() ? kTransformerArguments[i] : call.keywords[i];
    given[keyword == "relu_dropout" ? "ffn_dropout" : keyword] = call.arguments[i];  // The first version's name.
  }
  // The last two change nothing with one source, and only the alignments that are shown.
  const std::set<std::string> read_apart = {"source_inputter", "target_inputter", "position_encoder_class",
                                            "share_encoders", "attention_reduction"};
  Json keys = Json::object();
  for (const auto& [name, value] : given) {
    if (read_apart.contains(name) || (name == "maximum_relative_position" && is_none(value))) continue;
    const Json own = name == "ffn_activation"     ? activation_of(value)
                     : name == "share_embeddings" ? sharing_named(value)
                                                  : value.data;
    if (std::ranges::count(kTransformerArguments, name) == 0) {
      refuse(value.line, fmt::format("a Transformer has no argument '{}'", name));
    } else if (own.is_null()) {
      refuse(value.line,
             fmt::format("{} has a value that nmt-train lacks, or that only running the file would give", name));
    } else {
      keys[name] = own;
    }
  }
  for (const char* name : {"source_inputter", "target_inputter"}) {
    if (given.contains(name)) check_inputter(name, given.at(name), keys.value("num_units", Json(512)), refuse);
  }
  check_positions(given, keys, call.line, refuse);
  return keys;
}

}  // namespace nmt
