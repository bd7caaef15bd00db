#include "text/pipeline_files.h"

#include "base/error.h"
#include "base/json.h"
#include "base/random.h"

namespace nmt {
namespace {

constexpr const char* kDescriptionFile = "tokenizer.json";

// `side` is "source", "target" or "shared".
Path subword_file(const std::string& side) { return side == "shared" ? "sentencepiece.model" : side + ".model"; }
Path vocabulary_file(const std::string& side) { return side + "_vocabulary.json"; }

// For one of the OpenNMT Tokenizer's options that name a file.
std::string opennmt_file(const std::string& side, const std::string& option) {
  return fmt::format("{}.{}.model", side, option.substr(0, option.find('_')));
}

std::string name_of_side(const TextPipeline& pipeline, Side side) {
  return pipeline.source == pipeline.target ? "shared" : side == Side::kSource ? "source" : "target";
}

std::string as_text(const Json& json, int indent) { return dump_json(json, indent) + "\n"; }

Json description_of(const TextPipeline& pipeline) {
  Json description = {
      {"subwords", !pipeline.source.subword_model().empty() || !pipeline.target.subword_model().empty()},
      {"shared", pipeline.source == pipeline.target},
      {"add_source_start", pipeline.source_controls.start},
      {"add_source_end", pipeline.source_controls.end},
      {"source_options", pipeline.source_options},
      {"target_options", pipeline.target_options},
      {"protected_tokens", pipeline.protected_tokens},
      {"prefix_tokens", pipeline.prefix_tokens},
      {"whole_tags", !pipeline.source.spells_tags_out()},
      {"text_rules", static_cast<int>(pipeline.rules)}};
  for (const PublishedRules* rules : {pipeline.source.rules(), pipeline.target.rules()}) {
    if (rules == nullptr) continue;
    auto added = description.value("added_tokens", rules->added_tokens);
    added.insert(rules->added_tokens.begin(), rules->added_tokens.end());
    description.update({{"added_tokens", added}, {"uses_tokenizers", rules->uses_tokenizers}});
    if (!rules->spaced_tokens.empty()) description["spaced_tokens"] = rules->spaced_tokens;
    if (rules->joins_after_tokens) description["joins_after_tokens"] = true;
  }
  if (pipeline.masker.is_on()) description["placeholders"] = pipeline.masker.kinds();
  for (const Side side : kSides) {
    if (const Json options = opennmt_options(pipeline, side); !options.is_null())
      description["opennmt"][name_of_side(pipeline, side)] = options;
  }
  return description;
}

// The contents of its files, by their names.
std::map<Path, std::string> saved_form(const TextPipeline& pipeline) {
  const Json description = description_of(pipeline);
  std::map<Path, std::string> files = {{kDescriptionFile, as_text(description, 2)}};
  for (const Side side : kSides) {
    const std::string name = name_of_side(pipeline, side);
    if (files.contains(vocabulary_file(name))) continue;
    const Tokenizer& tokenizer = pipeline.tokenizer(side);
    files[vocabulary_file(name)] = as_text(tokenizer.vocabulary().tokens(), 0);
    if (!tokenizer.subword_model().empty()) files[subword_file(name)] = tokenizer.subword_model();
    if (tokenizer.opennmt() == nullptr) continue;
    for (const auto& [option, content] : tokenizer.opennmt()->files) files[opennmt_file(name, option)] = content;
  }
  return files;
}

opennmt::Description read_opennmt(Json options, const std::string& side, const Path& folder) {
  std::map<std::string, std::string> files;
  for (const char* option : {opennmt::kBpeFile, opennmt::kSentencePieceFile, opennmt::kRestrictionFile}) {
    if (options.erase(option) > 0) files[option] = read_file(folder / opennmt_file(side, option), kMaxVocabularyBytes);
  }
  return {options, files};
}

Tokenizer read_tokens(const Json& description, const std::string& side, const Path& folder) {
  const Json tokens = parse_json(read_file(folder / vocabulary_file(side), kMaxVocabularyBytes));
  Vocabulary vocabulary(tokens.get<std::vector<std::string>>());
  if (const Json all = description.value("opennmt", Json::object()); all.contains(side))
    return {read_opennmt(all[side], side, folder), fmt::format("the tokenizer of '{}'", folder.string()),
            std::move(vocabulary)};
  const Path model = folder / subword_file(side);
  if (!description.at("subwords").get<bool>() || !exists(model)) return Tokenizer(std::move(vocabulary));
  std::optional<PublishedRules> rules;
  if (description.contains("added_tokens")) {
    rules = PublishedRules{description["added_tokens"], description.at("uses_tokenizers"),
                           description.value("spaced_tokens", Json::array()),
                           description.value("joins_after_tokens", false)};
  }
  return {read_file(model, kMaxVocabularyBytes), model, std::move(vocabulary), std::move(rules)};
}

Tokenizer read_side(const Json& description, const std::string& side, const Path& folder) {
  Tokenizer tokenizer = read_tokens(description, side, folder);
  if (!description.value("whole_tags", false)) tokenizer.spell_tags_out();
  return tokenizer;
}

}  // namespace

void write_vocabulary(const Vocabulary& vocabulary, const std::string& side, const Path& folder) {
  write_file(folder / vocabulary_file(side), as_text(vocabulary.tokens(), 0));
}

Json opennmt_options(const TextPipeline& pipeline, Side side) {
  const opennmt::Description* description = pipeline.tokenizer(side).opennmt();
  if (description == nullptr) return {};
  Json options = description->options;
  for (const auto& file : description->files)
    options[file.first] = opennmt_file(name_of_side(pipeline, side), file.first);
  return options;
}

void write_subword_models(const TextPipeline& pipeline, const Path& folder) {
  for (const Side side : kSides) {
    const opennmt::Description* description = pipeline.tokenizer(side).opennmt();
    if (description == nullptr) continue;
    for (const auto& [option, content] : description->files)
      write_file(folder / opennmt_file(name_of_side(pipeline, side), option), content);
  }
  const auto write = [&](const Tokenizer& tokenizer, const std::string& side) {
    if (!tokenizer.subword_model().empty()) write_file(folder / subword_file(side), tokenizer.subword_model());
  };
  if (pipeline.source.subword_model() == pipeline.target.subword_model()) return write(pipeline.source, "shared");
  write(pipeline.source, "source");
  write(pipeline.target, "target");
}

void write_pipeline(const TextPipeline& pipeline, const Path& folder) {
  for (const auto& [name, content] : saved_form(pipeline)) write_file(folder / name, content);
}

// A kind of placeholder is saved by its name, and a later program may give it another pattern.
uint64_t fingerprint_of(const TextPipeline& pipeline) {
  uint64_t key = 0;
  for (const auto& [name, content] : saved_form(pipeline)) key = hash_bytes(content, hash_bytes(name.string(), key));
  for (const std::string& pattern : pipeline.masker.patterns()) key = hash_bytes(pattern, key);
  return key;
}

TextPipeline read_pipeline(const Path& folder) {
  try {
    const Json description = parse_json(read_file(folder / kDescriptionFile, kMaxVocabularyBytes));
    const bool shared = description.at("shared");
    const Tokenizer source = read_side(description, shared ? "shared" : "source", folder);
    TextPipeline pipeline{.source = source,
                          .target = shared ? source : read_side(description, "target", folder),
                          .source_controls = {description.at("add_source_start"), description.at("add_source_end")},
                          .source_options = description.at("source_options"),
                          .target_options = description.at("target_options"),
                          .protected_tokens = description.value("protected_tokens", std::vector<std::string>()),
                          .prefix_tokens = description.value("prefix_tokens", std::set<std::string>()),
                          .rules = description.value("text_rules", 2) == 2 ? TextRules::kFormat2 : TextRules::kFormat3};
    pipeline.set_placeholders(description.value("placeholders", std::vector<std::string>()));
    if (pipeline.masker.is_on() && !pipeline.has_numbered_tokens())
      throw UserError("the tokenizer in '{}' has placeholders, but lacks their tokens. Use another checkpoint.",
                      folder.string());
    return pipeline;
  } catch (const Json::exception& error) {
    throw UserError("the tokenizer in '{}' is damaged ({}). Use another checkpoint.", folder.string(), error.what());
  }
}

}  // namespace nmt
