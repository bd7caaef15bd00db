#include <algorithm>

#include "base/error.h"
#include "base/json.h"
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

SubwordSide read_sentencepiece(Section& options) {
  SubwordSide side;
  SubwordSampling sampling{.alpha = 1, .nbest_size = 0};
  options.read("model", side.model);
  options.read("nbest_size", sampling.nbest_size, {-1, 512});
  options.read("alpha", sampling.alpha, {0, 1});
  if (side.model.empty()) options.refuse("model", "a SentencePiece .model file");
  if (sampling.nbest_size != 0 && sampling.nbest_size != 1) side.sampling = sampling;
  return side;
}

// Whether the OpenNMT Tokenizer, with these options, does little more than split by spaces or run SentencePiece.
bool is_plain_mode(const Json& options) {
  if (!options.contains("mode")) return false;
  const bool is_sentencepiece = options["mode"] == "none" && options.contains("sp_model_path");
  if (!is_sentencepiece && options["mode"] != "space") return false;
  return std::ranges::all_of(options.items(), [&](const auto& option) {
    return option.key() == "mode" || option.value() == false || option.value().is_null() ||
           (is_sentencepiece && (option.key().starts_with("sp_") || option.key() == "spacer_annotate"));
  });
}

// `folder` is that of the file with these options. OpenNMT-tf's exports name their files from there.
Tokenization read_opennmt_options(Section& section, Json options, const std::string& name, const Path& folder) {
  OpenNmtConfig config{.is_plain = is_plain_mode(options), .name = name};
  opennmt::Description outline;  // Its files are read only if a model needs them.
  for (const char* key : {opennmt::kBpeFile, opennmt::kSentencePieceFile, opennmt::kRestrictionFile}) {
    Path file;
    if (options.contains(key) && options[key] != Json("")) section.read(key, file);
    options.erase(key);
    if (file.empty()) continue;
    std::error_code missing;
    config.files[key] = !exists(file, missing) && exists(folder / file, missing) ? folder / file : file;
    outline.files[key];
  }
  outline.options = options;
  config.options = opennmt::without_sampling(options);
  const opennmt::Settings settings = opennmt::Settings::from(outline, name);
  if (settings.samples()) config.sampling = {settings.sp_alpha, settings.sp_nbest_size, settings.bpe_dropout};
  const bool is_sentencepiece = config.is_plain && config.files.contains(opennmt::kSentencePieceFile);
  return {
      is_sentencepiece ? SubwordSide{config.files[opennmt::kSentencePieceFile], {}, config.sampling} : SubwordSide{},
      config};
}

}  // namespace

Tokenization read_tokenization(Section& data, const std::string& key) {
  const YAML::Node given = data.raw(key);
  if (given.IsNull()) return {};
  Path file;
  if (given.IsScalar() && !given.Scalar().starts_with('{')) data.read(key, file);
  const std::string name = data.path_of(key);
  const YAML::Node settings = !file.empty()      ? read_yaml_file(file)
                              : given.IsScalar() ? parse_yaml(given.Scalar(), name)
                                                 : given;
  if (settings.IsNull() || (settings.IsMap() && settings.size() == 0)) return {};

  Section tokenizer(settings, name);
  const bool has_type = tokenizer.has("type");  // Otherwise these are the OpenNMT Tokenizer's options.
  const std::vector<std::string> types = {"OpenNMTTokenizer", "SpaceTokenizer", "SentencePieceTokenizer",
                                          opennmt::kCharacterTokenizer};
  const std::string& type = types[tokenizer.choice("type", 0, types)];
  Section options = has_type ? tokenizer.section("params") : tokenizer;
  if (has_type) tokenizer.refuse_unknown_keys();
  if (type == "OpenNMTTokenizer") {
    const Json json = yaml_to_json(has_type ? tokenizer.raw("params") : settings);
    return read_opennmt_options(options, json.is_null() ? Json::object() : json, name, file.parent_path());
  }
  Tokenization read;
  if (type == "SentencePieceTokenizer") read.subwords = read_sentencepiece(options);
  if (type == opennmt::kCharacterTokenizer) read.opennmt = {.options = {{"mode", type}}, .name = name};
  options.refuse_unknown_keys();
  return read;
}

Tokenization read_tokenizer_config(const std::string& file_or_json) {
  YAML::Node flags;
  flags["--tokenizer_config"] = file_or_json;
  Section section(flags, "");
  return read_tokenization(section, "--tokenizer_config");
}

}  // namespace nmt
