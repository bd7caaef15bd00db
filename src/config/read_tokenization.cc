#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/shell_quote.h"
#include "config/merge.h"
#include "config/readers.h"

namespace nmt {
namespace {

Json yaml_to_json(const YAML::Node& node) {
  if (node.IsScalar()) {
    const bool is_quoted = node.Tag() == "!";
    if (double number = 0; !is_quoted && YAML::convert<double>::decode(node, number)) {
      int64_t whole = 0;
      return YAML::convert<int64_t>::decode(node, whole) ? Json(whole) : Json(number);
    }
    bool truth = false;
    return !is_quoted && YAML::convert<bool>::decode(node, truth) ? Json(truth) : Json(node.Scalar());
  }
  Json json;
  for (const auto& entry : node) {
    if (node.IsMap()) json[entry.first.Scalar()] = yaml_to_json(entry.second);
    if (node.IsSequence()) json.push_back(yaml_to_json(entry));
  }
  return json;
}

// `prefix` is that of the two sampling keys.
SubwordSide read_sentencepiece(Section& options, const std::string& model_key, const std::string& prefix,
                               double alpha) {
  SubwordSide side;
  SubwordSampling sampling{.alpha = alpha, .nbest_size = 0};
  options.read(model_key, side.model);
  options.read(prefix + "nbest_size", sampling.nbest_size, {-1, 512});
  options.read(prefix + "alpha", sampling.alpha, {0, 1});
  if (side.model.empty()) options.refuse(model_key, "a SentencePiece .model file");
  if (sampling.nbest_size != 0 && sampling.nbest_size != 1) side.sampling = sampling;
  return side;
}

// Whether the OpenNMT Tokenizer, with these options, does no more than split by spaces or run SentencePiece.
bool is_plain_mode(const Json& options) {
  if (!options.contains("mode")) return false;
  const bool is_sentencepiece = options["mode"] == "none" && options.contains("sp_model_path");
  if (!is_sentencepiece && options["mode"] != "space") return false;
  return std::ranges::all_of(options.items(), [&](const auto& option) {
    return option.key() == "mode" || option.value() == false || option.value().is_null() ||
           (is_sentencepiece && (option.key().starts_with("sp_") || option.key() == "spacer_annotate"));
  });
}

[[noreturn]] void refuse_tokenizer(const std::string& key, const std::string& settings, const Path& example_file) {
  const std::string file = example_file.empty() ? "train.txt" : example_file.string();
  throw UserError(
      "{} asks for a tokenizer that nmt-train lacks: it splits only by spaces or by SentencePiece. Tokenize each "
      "file of that language beforehand with OpenNMT-tf, name the new files, and remove the key:\n"
      "zcat -f < {} | onmt-tokenize-text --tokenizer_config {} > {}",
      key, shell_quote(file), shell_quote(settings), shell_quote(file + ".tok"));
}

}  // namespace

SubwordSide read_tokenization(Section& data, const std::string& key, const Path& example_file) {
  const YAML::Node given = data.raw(key);
  if (given.IsNull()) return {};
  Path file;
  if (given.IsScalar() && !given.Scalar().starts_with('{')) data.read(key, file);
  const std::string name = data.path_of(key);
  const YAML::Node settings = !file.empty()      ? read_yaml_file(file)
                              : given.IsScalar() ? parse_yaml(given.Scalar(), name)
                                                 : given;
  if (settings.IsNull()) return {};

  Section tokenizer(settings, name);
  const bool has_type = tokenizer.has("type");  // Otherwise these are the OpenNMT Tokenizer's options.
  std::string type = "OpenNMTTokenizer";
  tokenizer.read("type", type);
  Section options = has_type ? tokenizer.section("params") : tokenizer;
  if (has_type) tokenizer.refuse_unknown_keys();

  if (type == "SpaceTokenizer" || type == "SentencePieceTokenizer") {
    SubwordSide side = type == "SpaceTokenizer" ? SubwordSide{} : read_sentencepiece(options, "model", "", 1);
    options.refuse_unknown_keys();
    return side;
  }
  Json json = yaml_to_json(settings);
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (has_type) json = json["params"];
  if (type != "OpenNMTTokenizer" || !is_plain_mode(json))
    refuse_tokenizer(name, file.empty() ? text : file.string(), example_file);
  return json["mode"] == "space" ? SubwordSide{} : read_sentencepiece(options, "sp_model_path", "sp_", 0.1);
}

Path subword_model_of(const std::string& tokenizer_config, const Path& example_file) {
  YAML::Node flags;
  flags["--tokenizer_config"] = tokenizer_config;
  Section section(flags, "");
  return read_tokenization(section, "--tokenizer_config", example_file).model;
}

}  // namespace nmt
