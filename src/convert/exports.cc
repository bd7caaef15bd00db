#include "convert/exports.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "checkpoint/saved_model.h"
#include "convert/argos.h"
#include "convert/ctranslate2_export.h"
#include "convert/huggingface/export.h"
#include "convert/huggingface/peft.h"
#include "convert/model_card.h"
#include "lexicon/shortlist.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

std::vector<std::string> files_under(const Path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const Path name = entry.path().lexically_relative(folder);
    if (!is_directory(entry.symlink_status()) && *name.begin() != kExportScratch) names.push_back(name.string());
  }
  std::ranges::sort(names);
  return names;
}

// One that no export wrote, if there is any.
std::optional<std::string> foreign_file(const Path& folder) {
  if (!is_regular_file(folder / kExportManifestFile)) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().filename() != kExportScratch) return entry.path().filename().string();
    }
    return std::nullopt;
  }
  const Json manifest = parse_json(read_file(folder / kExportManifestFile, kMaxSettingsBytes));
  if (!manifest.contains("files")) return kExportManifestFile;
  const std::set<Json> listed(manifest["files"].begin(), manifest["files"].end());
  for (const std::string& name : files_under(folder)) {
    if (name != kExportManifestFile && !name.starts_with("__pycache__/translate.") && !listed.contains(name))
      return name;
  }
  return std::nullopt;
}

// Of the files that people edit, such as the model card.
Json digests_of_texts(const Path& folder) {
  Json digests = Json::object();
  for (const std::string& name : files_under(folder)) {
    const bool is_text = name.ends_with(".md") || name.ends_with(".py") || name.ends_with("config.json");
    if (is_text) digests[name] = sha256_of(folder / name);
  }
  return digests;
}

std::optional<std::string> edited_file(const Path& folder) {
  if (!is_whole_export(folder)) return std::nullopt;
  const Json written = parse_json(read_file(folder / kExportManifestFile, kMaxSettingsBytes)).value("sha256", Json());
  const Json present = digests_of_texts(folder);
  for (const auto& [name, digest] : present.items()) {
    if (written.contains(name) && written[name] != digest) return name;
  }
  return std::nullopt;
}

void write_export(const Checkpoint& checkpoint, ExportFormat format, const DataConfig& data, const ModelUsage& usage,
                  const Path& folder) {
  const Path trainable = format == ExportFormat::kCheckpoint ? folder : folder / kExportedCheckpointFolder;
  make_directories(folder);
  if (format != ExportFormat::kPeft) {  // An adapter is meant to be small.
    make_directories(trainable);
    write_mean_model({&checkpoint, 1}, usage.options, trainable, /*merges=*/format == ExportFormat::kCheckpoint);
    seal_checkpoint(trainable, checkpoint.step, "{}");
  }
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  if (format == ExportFormat::kArgos) {
    write_argos(checkpoint, check_for_argos(data, pipeline, usage), usage, folder);
  } else if (format == ExportFormat::kHuggingFace) {
    hf::write_folder(checkpoint, usage, folder);
  } else if (format == ExportFormat::kPeft) {
    hf::write_adapter(checkpoint, usage, folder);
  } else if (format != ExportFormat::kCheckpoint) {
    write_ctranslate2(checkpoint, format, folder);
    write_subword_models(pipeline, folder);
    if (!usage.shortlist.empty()) write_file(folder / kShortlistFile, Shortlist(pipeline, usage.shortlist).to_text());
  }
  if (!is_for_transformers(format)) write_instructions(checkpoint, pipeline, usage, format, folder);
  const Json manifest = {{"format", name_of_format(format)},
                         {"step", checkpoint.step},
                         {"checkpoint", checkpoint.fingerprint},
                         {"files", files_under(folder)},
                         {"sha256", digests_of_texts(folder)}};
  write_file(folder / kExportManifestFile, manifest.dump(2) + "\n");
}

std::vector<Path> entries_of(const Path& folder) { return {std::filesystem::directory_iterator(folder), {}}; }

// The manifest comes first and the scratch folder goes last, so that an export cut short can be replaced.
void move_into_place(const Path& scratch, const Path& output_dir) {
  for (const Path& old : entries_of(output_dir)) {
    if (old.filename() != kExportScratch && old.filename() != kExportManifestFile) std::filesystem::remove_all(old);
  }
  rename_durably(scratch / kExportManifestFile, output_dir / kExportManifestFile);
  for (const Path& entry : entries_of(scratch)) rename_durably(entry, output_dir / entry.filename());
  std::filesystem::remove(scratch);
}

}  // namespace

void check_export(ExportFormat format, const DataConfig& data, const ModelSpec& model, const TextPipeline& pipeline,
                  const ModelUsage& usage) {
  if (format == ExportFormat::kArgos) check_for_argos(data, pipeline, usage);
  if (pipeline.masker.is_on() && !restores_placeholders(format))
    log::warning_once(
        "nothing in this format puts placeholders in and takes them out, so give it text without any. A ctranslate2 "
        "export has a script that does.");
  if (format == ExportFormat::kPeft && !model.has_lora())
    throw UserError(
        "the format peft holds LoRA's adapters, and this model has none. Train with model.lora, or export as "
        "huggingface.");
  if (is_for_transformers(format)) hf::check_export(model.without_lora(), pipeline, usage);
  if (usage.origin.overflows_float16() && (format == ExportFormat::kFloat16 || format == ExportFormat::kInt8Float16))
    throw UserError(
        "CTranslate2 runs this format in float16 on a GPU, where T5 overflows. Export as ctranslate2 or "
        "ctranslate2_int8.");
}

void export_checkpoint(const Checkpoint& checkpoint, ExportFormat format, const DataConfig& data,
                       const OptionValues& given, const Path& output_dir, const Path& splitter_package) {
  ModelUsage usage = read_usage(checkpoint.folder);
  usage.options = usage.options_with(given);
  if (!splitter_package.empty()) {
    if (format != ExportFormat::kArgos) throw UserError("--sentence_splitter is for --format argos. Leave it out.");
    usage.sentence_splitter = read_sentence_splitter(splitter_package);
    if (usage.sentence_splitter.empty())
      throw UserError("'{}' has no stanza, minisbd or spacy folder. Name an Argos package that has one.",
                      splitter_package.string());
  }
  check_export(format, data, read_model_spec(checkpoint), read_pipeline(checkpoint.folder), usage);
  const auto is_inside = [&](const Path& input) {
    return is_same_file(input, output_dir) || is_same_file(weakly_canonical(absolute(input)).parent_path(), output_dir);
  };
  if (is_whole_export(output_dir) &&
      (is_inside(checkpoint.folder) || (!splitter_package.empty() && is_inside(splitter_package))))
    throw UserError("the export would replace its own input in '{}'. Choose a new --output_dir.", output_dir.string());
  make_directories(output_dir);
  if (const auto file = foreign_file(output_dir)) {
    throw UserError("'{}' holds '{}', which is not part of an earlier export. Choose a new or an empty folder.",
                    output_dir.string(), *file);
  }
  if (const auto file = edited_file(output_dir)) {
    throw UserError("'{}' has been edited, and this export would replace it. Move it out, or choose a new folder.",
                    (output_dir / *file).string());
  }
  const Path scratch = output_dir / kExportScratch;
  std::filesystem::remove_all(scratch);
  try {
    write_export(checkpoint, format, data, usage, scratch);
  } catch (const std::runtime_error&) {
    std::error_code ignored;
    std::filesystem::remove_all(scratch, ignored);
    throw;
  }
  move_into_place(scratch, output_dir);
  log::info("Exported step {} as {} to '{}'.", checkpoint.step, name_of_format(format), output_dir.string());
}

bool is_export_of(const Path& folder, const Checkpoint& checkpoint) {
  const Json manifest = parse_json(read_file(folder / kExportManifestFile, kMaxSettingsBytes));
  return !manifest.contains("checkpoint") || manifest["checkpoint"] == checkpoint.fingerprint;
}

void prune_exports(const Path& folder, int64_t count, const std::set<int64_t>& spared) {
  std::map<int64_t, Path, std::greater<>> by_step;
  for (const Path& entry : entries_of(folder)) {
    const std::string name = entry.filename().string();
    int64_t step = 0;
    std::from_chars(name.data(), name.data() + name.size(), step);
    if (name == std::to_string(step) && !is_symlink(entry) && is_whole_export(entry)) by_step[step] = entry;
  }
  for (const auto& [step, path] : by_step) {
    if (--count < 0 && !spared.contains(step) && !foreign_file(path) && !edited_file(path))
      std::filesystem::remove_all(path);
  }
}

}  // namespace nmt
