#include "convert/argos.h"

#include <regex>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/utf8.h"
#include "base/zip_file.h"
#include "convert/ctranslate2_export.h"
#include "io/languages.h"
#include "text/model_languages.h"
#include "text/pipeline_files.h"
#include "text/protected_tokens.h"
#include "text/subword_model.h"

namespace nmt {
namespace {

std::string language_of(const std::string& given, const std::string& own, const Path& file, std::string_view key) {
  const std::regex form("[a-z]{2,3}(-[A-Za-z0-9]{2,4}){0,2}");
  const std::string code = utf8::replace_all(!given.empty() ? given
                                             : !own.empty() ? own
                                                            : language_of_file(file),
                                             "_", "-");
  if (std::regex_match(code.substr(0, 20), form)) return code;
  throw UserError("an Argos package names its languages. Set data.{} to a code such as en or de.", key);
}

// The part of `name` from a splitter's folder on, if it lies in one, and leads nowhere else.
std::optional<std::string> name_in_splitter(const std::string& name) {
  static const std::regex kInFolder(R"((?:[^/]+/)??((?:stanza|minisbd|spacy)(?:/[\w+-][\w.+-]*)+))");
  constexpr size_t kLongestName = 300;
  std::smatch parts;
  return name.size() < kLongestName && std::regex_match(name, parts, kInFolder) ? std::optional(parts.str(1))
                                                                                : std::nullopt;
}

// CTranslate2 can put one token before each source, as the token that it takes for BOS. Empty without a prefix.
std::string source_prefix_token(const TextPipeline& pipeline, const ModelUsage& usage) {
  const TokenIds prefix = pipeline.encode_prefix(Side::kSource, usage.options.prefixes.source);
  if (prefix.empty()) return "";
  if (prefix.size() > 1 || pipeline.source_controls.start) {
    throw UserError(
        "an Argos package can put only one token before a source, and this model needs {} for '{}'. Export as "
        "ctranslate2.",
        prefix.size() + (pipeline.source_controls.start ? 1 : 0), usage.options.prefixes.source);
  }
  return pipeline.source.vocabulary().tokens()[prefix.front()];
}

void check_prefixes(const TextPipeline& pipeline, const ModelUsage& usage) {
  source_prefix_token(pipeline, usage);
  const std::string& forced = usage.options.prefixes.target;
  if (!forced.empty() && !(is_shaped_like_tag(forced) && pipeline.target.vocabulary().has(forced))) {
    throw UserError(
        "an Argos package can start a translation only with one tag, such as <2de>, and this model's prefix is '{}'. "
        "Export as ctranslate2.",
        forced);
  }
  const bool lacks_source = usage.options.prefixes.source.empty() && needs_prefix(usage.source_prefixes);
  if (lacks_source || (forced.empty() && needs_prefix(usage.target_prefixes))) {
    throw UserError("this model needs a prefix, and an Argos package must have it built in. Set {}.",
                    usage.languages.is_told() ? "data.source_language and data.target_language"
                    : lacks_source            ? "infer.features_prefix"
                                              : "infer.labels_prefix");
  }
}

// A model for several languages remembers the tag of its first validation set, whatever the package is for.
void check_tag_names_target(const ModelUsage& usage, const std::string& language) {
  if (usage.languages.tags_both_sides() || !is_language_tag(usage.options.prefixes.source)) return;
  ModelLanguages trained;
  std::ranges::copy_if(usage.source_prefixes, std::back_inserter(trained.tags), is_language_tag);
  const std::vector<std::string> tags = trained.tags_for(language);
  if (tags.size() != 1 || tags.front() == usage.options.prefixes.source) return;
  throw UserError("the package is for {}, but its prefix would be {}. Add --set \"infer.features_prefix='{}'\".",
                  language, usage.options.prefixes.source, tags.front());
}

void build_in_source_prefix(const std::string& token, const Path& model_folder) {
  Json config = parse_json(read_file(model_folder / "config.json"));
  config.update({{"bos_token", token}, {"add_source_bos", true}, {kBosIsPrefixKey, true}});
  write_file(model_folder / "config.json", config.dump(2) + "\n");
}

// Argos takes the target's prefix off a paragraph's first sentence only, and not at all if it has a _. But
// SentencePiece prints nothing for a control piece.
std::string with_silent_piece(const std::string& subword_model, const std::string& token) {
  if (token.empty()) return subword_model;
  SubwordModel model = SubwordModel::parse(subword_model);
  const auto found = std::ranges::find(model.pieces, token, &SubwordModel::Piece::text);
  (found != model.pieces.end() ? *found : model.pieces.emplace_back()) = {token, 0, SubwordModel::PieceType::kControl};
  return model.serialize();
}

// Version 1.9 fails without a Stanza model, and prints byte pieces and control pieces as they are.
std::string oldest_argos_for(const TextPipeline& pipeline, const ModelUsage& usage, const ZipEntries& splitter) {
  const bool has_stanza =
      std::ranges::any_of(splitter, [](const auto& entry) { return entry.first.starts_with("stanza/"); });
  const std::string_view reason =
      !has_stanza ? "it has no Stanza sentence splitter. --sentence_splitter takes one from another package"
      : pipeline.target.spells_in_bytes()      ? "the model spells rare letters in bytes"
      : !usage.options.prefixes.target.empty() ? "1.9 would print the prefix before a paragraph's later sentences"
                                               : "";
  if (reason.empty()) return "1.9.0";
  log::info("Note: the package needs Argos Translate 1.11, since {}.", reason);
  return "1.11.0";
}

}  // namespace

Languages check_for_argos(const DataConfig& data, const TextPipeline& pipeline, const ModelUsage& usage) {
  if (!pipeline.has_subwords()) {
    throw UserError(
        "an Argos package needs a SentencePiece model, and this model has none. Export as ctranslate2, "
        "or train a new model with data.subwords.");
  }
  if (pipeline.target.spells_in_bytes() && !pipeline.source.has_piece("<0x80>")) {
    throw UserError(
        "Argos Translate joins the target's pieces with the source's SentencePiece model, which lacks the target's "
        "byte pieces. Export as ctranslate2.");
  }
  check_prefixes(pipeline, usage);
  const ParallelFiles files = data.train_files.empty() ? ParallelFiles() : data.train_files.front();
  Languages languages{
      language_of(data.reading.source_language, usage.options.languages.source, files.source, "source_language"),
      language_of(data.reading.target_language, usage.options.languages.target, files.target, "target_language")};
  check_tag_names_target(usage, languages.target);
  return languages;
}

void write_argos(const Checkpoint& checkpoint, const Languages& languages, const ModelUsage& usage,
                 const Path& folder) {
  const Path package = folder / fmt::format("translate-{}_{}", languages.source, languages.target);
  make_directories(package / "model");
  write_ctranslate2(checkpoint, ExportFormat::kInt8, package / "model");
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  if (const std::string token = source_prefix_token(pipeline, usage); !token.empty())
    build_in_source_prefix(token, package / "model");
  write_file(package / "sentencepiece.model",
             with_silent_piece(pipeline.source.subword_model(), usage.options.prefixes.target));
  if (pipeline.target.subword_model() != pipeline.source.subword_model())  // Only `import` reads this one.
    write_file(package / "target.model", pipeline.target.subword_model());
  const ZipEntries splitter = usage.sentence_splitter.empty()
                                  ? ZipEntries()
                                  : unzip_bytes(usage.sentence_splitter, name_in_splitter, kMostSplitterBytes);
  for (const auto& [name, content] : splitter) {
    make_directories((package / name).parent_path());
    write_file(package / name, content);
  }
  Json metadata = {{"package_version", fmt::format("1.{}", checkpoint.step)},
                   {"argos_version", oldest_argos_for(pipeline, usage, splitter)},
                   {"from_code", languages.source},
                   {"from_name", language_name(languages.source)},
                   {"to_code", languages.target},
                   {"to_name", language_name(languages.target)}};
  if (!usage.options.prefixes.target.empty()) metadata["target_prefix"] = usage.options.prefixes.target;
  write_file(package / "metadata.json", metadata.dump(2, ' ', /*ensure_ascii=*/true) + "\n");
  zip_folder(package, package.string() + ".argosmodel");
  std::filesystem::remove_all(package);
}

std::string read_sentence_splitter(const Path& package) {
  ZipEntries entries;
  if (!is_directory(package)) entries = unzip_file(package, name_in_splitter, kMostSplitterBytes);
  int64_t bytes_left = kMostSplitterBytes;
  for (const char* kind : {"stanza", "minisbd", "spacy"}) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(package / kind, missing)) {
      const auto name = name_in_splitter(entry.path().lexically_relative(package).string());
      if (name && is_regular_file(entry.symlink_status()))
        bytes_left -= std::ssize(entries[*name] = read_file(entry, bytes_left));
    }
  }
  return entries.empty() ? "" : zip_bytes(entries);
}

}  // namespace nmt
