#include "convert/argos.h"

#include <regex>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/zip_file.h"
#include "checkpoint/codec_files.h"
#include "convert/ctranslate2_export.h"
#include "io/languages.h"

namespace nmt {
namespace {

std::string language_of(const std::string& given, const std::string& own, const Path& file, std::string_view key) {
  const std::regex form("[a-z]{2,3}(-[A-Za-z]{2,4})?");
  const std::string code = !given.empty() ? given : !own.empty() ? own : language_of_file(file);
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

// Argos forces one token, and takes its text off the translation.
std::string target_prefix_for(const TextCodec& codec, const ModelUsage& usage) {
  if (!usage.source_prefix.empty() || needs_prefix(usage.source_prefixes))
    log::warning(
        "this model needs a prefix before each source, and Argos Translate adds none. It will translate worse there.");
  const TokenIds prefix = codec.encode_prefix(codec.target, usage.target_prefix);
  if (prefix.size() == 1 && codec.target.vocabulary().has(usage.target_prefix)) {
    log::info("Note: the package starts each translation with the prefix {}.", usage.target_prefix);
    if (usage.target_prefix.find('_') != std::string::npos) {
      log::warning(
          "Argos Translate 1.11 turns each _ into a space, and then fails to take the prefix {} off a translation. Use "
          "version 1.9, or train with a prefix such as <2de>.",
          usage.target_prefix);
    }
    return usage.target_prefix;
  }
  if (!prefix.empty()) {
    log::warning(
        "Argos Translate can start a translation only with one token, and the prefix {} is {}. It is left out.",
        usage.target_prefix, prefix.size());
  } else if (needs_prefix(usage.target_prefixes)) {
    log::warning(
        "this model needs a target prefix, and the package has none. Set infer.labels_prefix, and export again.");
  }
  return "";
}

// Version 1.9 fails without a Stanza model, and prints byte pieces as they are.
std::string oldest_argos_for(const TextCodec& codec, const ZipEntries& splitter) {
  const bool has_stanza =
      std::ranges::any_of(splitter, [](const auto& entry) { return entry.first.starts_with("stanza/"); });
  if (has_stanza && !codec.target.spells_in_bytes()) return "1.9.0";
  log::info("Note: the package needs Argos Translate 1.11, since {}.",
            has_stanza ? "the model spells rare letters in bytes"
                       : "it has no Stanza sentence splitter. --sentence_splitter takes one from another package");
  return "1.11.0";
}

}  // namespace

LanguagePair check_for_argos(const DataConfig& data, const TextCodec& codec, const ModelUsage& usage) {
  if (!codec.has_subwords()) {
    throw UserError(
        "an Argos package needs a SentencePiece model, and this model has text split by spaces. Export as ctranslate2, "
        "or train a new model with data.subwords.");
  }
  if (codec.target.spells_in_bytes() && !codec.source.has_piece("<0x80>")) {
    throw UserError(
        "Argos Translate joins the target's pieces with the source's SentencePiece model, which lacks the target's "
        "byte pieces. Export as ctranslate2.");
  }
  const ParallelFiles files = data.train_files.empty() ? ParallelFiles() : data.train_files.front();
  return {language_of(data.reading.source_language, usage.source_language, files.source, "source_language"),
          language_of(data.reading.target_language, usage.target_language, files.target, "target_language")};
}

void write_argos(const Checkpoint& checkpoint, const LanguagePair& languages, const ModelUsage& usage,
                 const Path& folder) {
  const Path package = folder / fmt::format("translate-{}_{}", languages.source, languages.target);
  make_directories(package / "model");
  write_ctranslate2(checkpoint, ExportFormat::kInt8, package / "model");
  const TextCodec codec = read_codec(checkpoint.folder);
  write_file(package / "sentencepiece.model", codec.source.subword_model());
  if (codec.target.subword_model() != codec.source.subword_model())  // Only `import` reads this one.
    write_file(package / "target.model", codec.target.subword_model());
  const ZipEntries splitter = usage.sentence_splitter.empty()
                                  ? ZipEntries()
                                  : unzip_bytes(usage.sentence_splitter, name_in_splitter, kMostSplitterBytes);
  for (const auto& [name, content] : splitter) {
    make_directories((package / name).parent_path());
    write_file(package / name, content);
  }
  Json metadata = {{"package_version", fmt::format("1.{}", checkpoint.step)},
                   {"argos_version", oldest_argos_for(codec, splitter)},
                   {"from_code", languages.source},
                   {"from_name", language_name(languages.source)},
                   {"to_code", languages.target},
                   {"to_name", language_name(languages.target)}};
  if (const std::string prefix = target_prefix_for(codec, usage); !prefix.empty()) metadata["target_prefix"] = prefix;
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
