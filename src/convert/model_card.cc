#include "convert/model_card.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "base/utf8.h"
#include "checkpoint/evaluations.h"
#include "io/languages.h"
#include "text/pipeline_files.h"
#include "text/plain_marks.h"
#include "text/sentences.h"
#include "text/unknown_characters.h"

namespace nmt {
namespace {

// As Python and YAML read it, and harmless in Markdown.
std::string literal(const Json& value) { return utf8::replace_all(dump_json(value), "`", "\\u0060"); }

// A model that was never given its prefixes gets some that it knows, for the reader to change.
Prefixes example_prefixes(const ModelUsage& usage) {
  const auto known = [](const std::string& given, const std::set<std::string>& trained,
                        std::initializer_list<const char*> usual) {
    if (!given.empty() || !needs_prefix(trained)) return given;
    const auto* found = std::ranges::find_if(usual, [&](const char* each) { return trained.contains(each); });
    return found != usual.end() ? *found : *trained.begin();
  };
  return {known(usage.options.prefixes.source, usage.source_prefixes,
                {"eng_Latn", "__en__", "<2de>", "translate English to German:"}),
          known(usage.options.prefixes.target, usage.target_prefixes, {"deu_Latn", "__de__"})};
}

Json tokens_of(const TextPipeline& pipeline, Side side, const std::string& prefix) {
  Json tokens = Json::array();
  for (const TokenId id : pipeline.encode_prefix(side, prefix))
    tokens.push_back(pipeline.tokenizer(side).vocabulary().tokens()[id]);
  return tokens;
}

std::string as_code(const Json& value) { return "`" + literal(value) + "`"; }

std::string front_matter(const ModelUsage& usage, const char* library) {
  Json languages = Json::array();
  for (const std::string& code : {usage.options.languages.source, usage.options.languages.target}) {
    if (!code.empty()) languages.push_back(canonical_language(code));
  }
  std::string text = fmt::format("---\nlibrary_name: {}\npipeline_tag: translation\n", library);
  if (!languages.empty()) text += "language: " + literal(languages) + "\n";
  if (!usage.origin.license.empty()) text += "license: " + literal(usage.origin.license) + "\n";
  if (!usage.origin.name.empty()) text += "base_model: " + literal(usage.origin.name) + "\n";
  return text + "---\n";
}

// Those of this very step.
std::string scores_of(const Checkpoint& checkpoint, const ModelUsage& usage) {
  const std::optional<RunScores> run = scores_in(checkpoint);
  if (!run) return "";
  std::vector<std::string> scores;
  for (const auto& [metric, value] : run->evaluations.back().metrics)
    scores.push_back(fmt::format("{} {:.2f}", literal(metric), value));
  return fmt::format(
      "- On its validation text, at step {}: `{}`. BLEU is sacreBLEU's, with the tokenizer {}{}.{}\n", checkpoint.step,
      fmt::join(scores, ", "), as_code(usage.bleu_tokenizer), usage.lowercase ? " and in lower case" : "",
      usage.scored_with.empty()
          ? ""
          : fmt::format(" Those translations had the help of a client's files: {}.", as_code(usage.scored_with)));
}

std::string facts_of(const TextPipeline& pipeline, const ModelUsage& usage) {
  std::string text;
  if (!usage.options.languages.source.empty() && !usage.options.languages.target.empty())
    text += fmt::format("- It translates from {} to {}.\n", as_code(usage.options.languages.source),
                        as_code(usage.options.languages.target));
  for (const auto& [side, prefix, trained] :
       {std::tuple{"source", &usage.options.prefixes.source, &usage.source_prefixes},
        {"translation", &usage.options.prefixes.target, &usage.target_prefixes}}) {
    constexpr size_t kMostListed = 20;
    if (!prefix->empty()) text += fmt::format("- Each {} starts with {}.\n", side, as_code(*prefix));
    if (trained->size() > 1 && trained->size() <= kMostListed)
      text += fmt::format("- The prefixes that a {} may have are {}.\n", side, as_code(*trained));
  }
  text += fmt::format("- Decoding has a beam of {}, a length penalty of {}, and at most {} tokens.\n",
                      usage.options.beam_width, usage.options.length_penalty, usage.options.maximum_decoding_length);
  if (pipeline.masker.is_on()) {
    text += fmt::format(
        "- It was trained with numbered tokens in place of {}. nmt-train, and the `translate.py` of a CTranslate2 "
        "export, put those in and take them out. Other programs don't, and may damage such text.\n",
        as_code(pipeline.masker.kinds()));
  }
  text += "- Only nmt-train itself can give it a glossary or a translation memory. An exported script takes neither.\n";
  return text;
}

std::string python_example(const std::string& code) {
  return "Run this in its folder:\n\n```python\n" + code + "```\n";
}

Json marks_to_make_plain(const Tokenizer& source) {
  Json marks = Json::object();
  for (const auto& [letter, plain] : plain_marks()) {
    if (const std::string mark = utf8::encode({&letter, 1}); with_plain_marks(source, mark) != mark)
      marks[mark] = plain;
  }
  return marks;
}

// For the letters of Europe's scripts, and the raised and circled signs.
Json stand_ins_of(const Tokenizer& source) {
  Json stand_ins = Json::object();
  for (const auto& [first, last] : {std::pair{U'\u00A0', U'\u052F'}, {U'\u1E00', U'\u24FF'}}) {
    for (char32_t letter = first; letter <= last && !source.subword_model().empty(); ++letter) {
      if (const auto stand_in = stand_in_for(letter, source)) stand_ins[utf8::encode({&letter, 1})] = *stand_in;
    }
  }
  return stand_ins;
}

Json splitting_for_script(const TextPipeline& pipeline, const ModelUsage& usage) {
  const StopRules rules = stop_rules_of(usage.options.languages.source);
  return {{"placeholders", LineSplitter(pipeline.masker, {}, "").masker().patterns()},
          {"block_tags", block_tag_names()},
          {"titles", rules.titles},
          {"abbreviations", rules.abbreviations},
          {"openers", rules.openers},
          {"has_ordinals", rules.has_ordinals},
          {"longest_sentence", longest_in_one_piece(usage.options.maximum_decoding_length, usage.longest_source)}};
}

Json decoding_for_script(const TranslateOptions& options, int64_t target_prefix) {
  constexpr double kPenaltyInCtranslate2 = 0.75;  // It divides by length^p, which grows faster: so much at 15 tokens.
  Json decoding = options.changed(&OptionRow::in_ctranslate2);
  // CTranslate2 has other defaults for these.
  decoding.update({{"beam_size", options.beam_width},
                   {"length_penalty", options.length_penalty * kPenaltyInCtranslate2},
                   {"min_decoding_length", options.minimum_decoding_length},
                   {"max_decoding_length", options.maximum_decoding_length + target_prefix}});
  return decoding;
}

Json settings_for_script(const TextPipeline& pipeline, const ModelUsage& usage) {
  const Prefixes prefixes = example_prefixes(usage);
  if (prefixes.source != usage.options.prefixes.source || prefixes.target != usage.options.prefixes.target) {
    log::warning(
        "this model must be told its languages, and was given none. So translate.py takes '{}' and '{}' as its "
        "prefixes. For others, export again with data.source_language and data.target_language.",
        prefixes.source, prefixes.target);
  }
  const bool is_one_model = pipeline.source.subword_model() == pipeline.target.subword_model();
  const auto file_of = [&](const Tokenizer& side, const char* name) {
    return side.subword_model().empty() ? "" : is_one_model ? "sentencepiece.model" : name;
  };
  std::vector<std::string> tags;
  std::vector<std::string> replacing;
  for (const std::string& token : pipeline.source.vocabulary().tokens()) {
    if (!pipeline.is_tag(pipeline.source, token) || !pipeline.masker.find(token).empty()) continue;
    tags.push_back(token);
    if (pipeline.takes_place_of_prefix(pipeline.source, token, prefixes.source)) replacing.push_back(token);
  }
  std::vector<std::string> kept = pipeline.protected_tokens;
  std::erase_if(kept, [](const std::string& token) { return token.starts_with("｟"); });
  const Json target_prefix = tokens_of(pipeline, Side::kTarget, prefixes.target);
  return {
      {"subwords", {file_of(pipeline.source, "source.model"), file_of(pipeline.target, "target.model")}},
      {"opennmt", Json::array({opennmt_options(pipeline, Side::kSource), opennmt_options(pipeline, Side::kTarget)})},
      {"source_prefix", tokens_of(pipeline, Side::kSource, prefixes.source)},
      {"target_prefix", target_prefix},
      {"tags", tags},
      {"tags_in_place_of_prefix", replacing},
      {"placeholders", pipeline.masker.patterns()},
      {"protected_tokens", kept},
      {"plain_marks", marks_to_make_plain(pipeline.source)},
      {"stand_ins", stand_ins_of(pipeline.source)},
      {"split_sentences", usage.options.split_sentences},
      {"splitting", splitting_for_script(pipeline, usage)},
      {"match_capitals", usage.options.match_capitals},
      {"source_language", usage.options.languages.source},
      {"target_language", usage.options.languages.target},
      {"decoding", decoding_for_script(usage.options, std::ssize(target_prefix))}};
}

constexpr const char* kExampleText = "text = \"The house is wonderful.\"\n";

}  // namespace

void write_model_card(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage,
                      const char* library, const std::string& how_to_use, const Path& folder) {
  const Origin& origin = usage.origin;
  std::string text = front_matter(usage, library) + "\n# A translation model\n\nIt was exported by nmt-train.";
  if (origin.is_published()) {
    text += fmt::format(" It comes from {}, whose licence {}.",
                        origin.name.empty() ? "a published model" : as_code(origin.name),
                        origin.license.empty() ? "may still apply" : "is " + as_code(origin.license));
  }
  const std::string facts = facts_of(pipeline, usage) + scores_of(checkpoint, usage);
  write_file(folder / "README.md", text + "\n\n" + facts + "\n" + how_to_use);
}

std::string example_for_transformers(const TextPipeline& pipeline, const ModelUsage& usage,
                                     bool tokenizer_adds_language, const std::string& base_of_adapter) {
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
    const bool is_separate = pipeline.source.vocabulary() != pipeline.target.vocabulary();
    const std::string tokens = literal(tokens_of(pipeline, Side::kTarget, prefixes.target));
    code += is_separate ? fmt::format(" + [tokenizer.target_encoder[token] for token in {}]", tokens)
                        : fmt::format(" + tokenizer.convert_tokens_to_ids({})", tokens);
  }
  return python_example(code +
                        "\noutput = model.generate(torch.tensor([source]), decoder_input_ids=torch.tensor([start]))\n"
                        "print(tokenizer.decode(output[0, len(start) :], skip_special_tokens=True))\n");
}

void write_instructions(const Checkpoint& checkpoint, const TextPipeline& pipeline, const ModelUsage& usage,
                        ExportFormat format, const Path& folder) {
  if (format == ExportFormat::kCheckpoint) {
    return write_model_card(
        checkpoint, pipeline, usage, "nmt-train",
        "In its folder, `nmt-train --checkpoint_path . infer --features_file IN.txt` translates a file.\n", folder);
  }
  if (format == ExportFormat::kArgos) {
    return write_model_card(checkpoint, pipeline, usage, "argostranslate",
                            "Install the `.argosmodel` file in Argos Translate or LibreTranslate.\n", folder);
  }
  write_file(folder / "translate.py", translate_script());
  write_file(folder / "translate.json", dump_json(settings_for_script(pipeline, usage), 2) + "\n");
  write_model_card(
      checkpoint, pipeline, usage, "ctranslate2",
      fmt::format("It needs `pip install ctranslate2 sentencepiece{}`. Then `python translate.py < IN.txt` translates "
                  "a file, with the settings of `translate.json`.\n",
                  pipeline.has_opennmt() ? " pyonmttok" : "") +
          python_example(fmt::format(
              "from translate import Translator\n\n{}print(Translator(\".\").translate([text])[0])\n", kExampleText)),
      folder);
}

}  // namespace nmt
