#include "convert/model_card.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

// As Python and YAML read it, and harmless in Markdown.
std::string literal(const Json& value) {
  return utf8::replace_all(value.dump(-1, ' ', false, Json::error_handler_t::replace), "`", "\\u0060");
}

// A model that was never given its prefixes gets some that it knows, for the reader to change.
Prefixes example_prefixes(const ModelUsage& usage) {
  const auto known = [](const std::string& given, const std::set<std::string>& trained,
                        std::initializer_list<const char*> usual) {
    if (!given.empty() || trained.empty() || trained.contains("")) return given;
    const auto* found = std::ranges::find_if(usual, [&](const char* each) { return trained.contains(each); });
    return found != usual.end() ? *found : *trained.begin();
  };
  return {known(usage.source_prefix, usage.source_prefixes,
                {"eng_Latn", "__en__", "<2de>", "translate English to German:"}),
          known(usage.target_prefix, usage.target_prefixes, {"deu_Latn", "__de__"})};
}

std::string tokens_of_prefix(const TextCodec& codec, const Tokenizer& side, const std::string& prefix) {
  Json tokens = Json::array();
  for (const TokenId id : codec.encode_prefix(side, prefix)) tokens.push_back(side.vocabulary().tokens()[id]);
  return literal(tokens);
}

std::string card(const ModelUsage& usage, const char* library, const std::string& example) {
  const Origin& origin = usage.origin;
  Json languages = Json::array();
  for (const std::string& code : {usage.source_language, usage.target_language}) {
    if (!code.empty()) languages.push_back(canonical_language(code));
  }
  std::string text = fmt::format("---\nlibrary_name: {}\npipeline_tag: translation\n", library);
  if (!languages.empty()) text += "language: " + literal(languages) + "\n";
  if (!origin.license.empty()) text += "license: " + literal(origin.license) + "\n";
  if (!origin.name.empty()) text += "base_model: " + literal(origin.name) + "\n";
  text += "---\n\n# A translation model\n\nIt was exported by nmt-train.";
  if (!origin.model_type.empty()) {
    text += fmt::format(" It comes from {}, whose licence {}.",
                        origin.name.empty() ? "a published model" : "`" + literal(origin.name) + "`",
                        origin.license.empty() ? "may still apply" : "is `" + literal(origin.license) + "`");
  }
  return text + " Run this in its folder:\n\n```python\n" + example + "```\n";
}

constexpr const char* kExampleText = "text = \"The house is wonderful.\"\n";

}  // namespace

std::string card_for_transformers(const TextCodec& codec, const ModelUsage& usage, bool tokenizer_adds_language,
                                  const std::string& base_of_adapter) {
  const Prefixes prefixes = example_prefixes(usage);
  const bool is_adapter = !base_of_adapter.empty();
  std::string code = fmt::format(
      "import torch\n{0}from transformers import AutoModelForSeq2SeqLM, AutoTokenizer\n\n"
      "tokenizer = AutoTokenizer.from_pretrained({1})\nmodel = AutoModelForSeq2SeqLM.from_pretrained({1})\n{2}{3}",
      is_adapter ? "from peft import PeftModel\n" : "", literal(is_adapter ? base_of_adapter : "."),
      is_adapter ? "model = PeftModel.from_pretrained(model, \".\").merge_and_unload()\n" : "", kExampleText);
  const std::string text = prefixes.source.empty() ? "text" : literal(prefixes.source + " ") + " + text";
  code +=
      tokenizer_adds_language
          ? fmt::format("source = tokenizer({}, add_special_tokens=False).input_ids + [tokenizer.eos_token_id]\n", text)
          : fmt::format("source = tokenizer({}).input_ids\n", text);
  code += "start = [model.config.decoder_start_token_id]";
  if (!prefixes.target.empty()) {
    const bool is_separate = codec.source.vocabulary() != codec.target.vocabulary();
    const std::string tokens = tokens_of_prefix(codec, codec.target, prefixes.target);
    code += is_separate ? fmt::format(" + [tokenizer.target_encoder[token] for token in {}]", tokens)
                        : fmt::format(" + tokenizer.convert_tokens_to_ids({})", tokens);
  }
  return card(usage, is_adapter ? "peft" : "transformers",
              code +
                  "\noutput = model.generate(torch.tensor([source]), decoder_input_ids=torch.tensor([start]))\n"
                  "print(tokenizer.decode(output[0, len(start) :], skip_special_tokens=True))\n");
}

std::string card_for_ctranslate2(const TextCodec& codec, const ModelUsage& usage) {
  const Prefixes prefixes = example_prefixes(usage);
  const bool is_one_model = codec.source.subword_model() == codec.target.subword_model();
  return card(
      usage, "ctranslate2",
      fmt::format(
          "import ctranslate2, sentencepiece\n\n"
          "source_pieces = sentencepiece.SentencePieceProcessor(\"{}.model\")\n"
          "target_pieces = sentencepiece.SentencePieceProcessor(\"{}.model\")\n{}"
          "source = {} + source_pieces.encode(text, out_type=str)\n"
          "start = {}\n"
          "translator = ctranslate2.Translator(\".\")\n"
          "result = translator.translate_batch([source], target_prefix=[start], beam_size={}, max_decoding_length={})\n"
          "print(target_pieces.decode_pieces(result[0].hypotheses[0][len(start) :]).replace(\"▁\", \" \").strip())\n",
          is_one_model ? "sentencepiece" : "source", is_one_model ? "sentencepiece" : "target", kExampleText,
          tokens_of_prefix(codec, codec.source, prefixes.source),
          tokens_of_prefix(codec, codec.target, prefixes.target), std::max<int64_t>(usage.beam_width, 1),
          usage.maximum_decoding_length));
}

}  // namespace nmt
