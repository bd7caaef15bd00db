// infer, for a translator's XLIFF or PO file.

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/commands/output_file.h"
#include "cli/commands/segment_filler.h"
#include "cli/commands/translation_job.h"
#include "io/packing.h"
#include "io/po_units.h"
#include "io/xml_units.h"
#include "run/model_directions.h"
#include "segments/bilingual_file.h"

namespace nmt {
namespace {

using SegmentsByPair = std::map<ModelDirections::Pair, std::vector<size_t>>;

void refuse_text_options(const InferConfig& config, const TranslateOptions& options, const Path& file) {
  const char* const key = config.writes_jsonl                 ? "output_format"
                          : config.with_scores                ? "with_scores"
                          : options.wants_alignments          ? "with_alignments"
                          : options.translations_wanted() > 1 ? "n_best"
                                                              : nullptr;
  if (key != nullptr)
    throw UserError("infer.{} is for text files, and '{}' is written again in its own format. Leave that key out.", key,
                    file.string());
}

void refuse_other_ending(const Path& features_file, const Path& predictions_file) {
  const PairFormat written = format_of(predictions_file);
  if (written != PairFormat::kOther && written != format_of(features_file))
    throw UserError("'{}' is written again in its own format, so '{}' has the wrong ending.", features_file.string(),
                    predictions_file.string());
}

// The sources and targets that a person has finished. What infer fills in is a draft, and so is not among them.
std::set<std::pair<std::string, std::string>> finished_translations(const Path& file, PairFormat format) {
  std::unique_ptr<UnitSource> units;
  if (format == PairFormat::kPo) units = std::make_unique<PoUnits>(file);
  if (format == PairFormat::kXliff) units = std::make_unique<XmlUnits>(file);
  std::set<std::pair<std::string, std::string>> pairs;
  for (TranslationUnit unit; units->next(unit);) {
    if (unit.omission == Omission::kNone && unit.texts.size() == 2 && utf8::has_letters(unit.texts[1].text))
      pairs.emplace(unit.texts[0].text, unit.texts[1].text);
  }
  return pairs;
}

// The same command, given again after a review, would undo that review.
void refuse_losing_translations(const Path& features_file, const Path& predictions_file) {
  const PairFormat format = format_of(features_file);
  std::error_code missing;
  if (format_of(predictions_file) != format || !is_regular_file(predictions_file, missing) ||
      file_size(predictions_file) == 0)
    return;
  const auto earlier = finished_translations(predictions_file, format);
  if (earlier.empty() ||
      (!is_pipe(features_file) && std::ranges::includes(finished_translations(features_file, format), earlier)))
    return;
  throw UserError(
      "'{}' has finished translations that '{}' lacks, and they would be lost. Choose another name for "
      "--predictions_file.",
      predictions_file.string(), features_file.string());
}

// A draft that someone has corrected can't be told from one of ours.
void keep_earlier_result(const Path& file, const std::string& replacement) {
  std::error_code missing;
  if (!is_regular_file(file, missing) || file_size(file) == 0 || read_file(file) == replacement) return;
  Path copy;
  for (int number = 1; copy.empty() || exists(symlink_status(copy)); ++number)
    copy = Path(file).replace_extension(fmt::format("earlier-{}{}", number, file.extension().string()));
  write_file(copy, read_file(file));
  log::info("Note: what '{}' held is kept as '{}'.", file.string(), copy.string());
}

// A model of several languages would only copy the source.
void require_target(const SegmentsByPair& by_pair, const ModelDirections& directions, const Path& file) {
  const TranslateOptions& usual = directions.usual();
  const bool has_no_choice =
      usual.languages.target.empty() && usual.prefixes == Prefixes() && directions.pairs().size() > 1;
  if (has_no_choice && std::ranges::any_of(by_pair, [](const auto& each) { return each.first.second.empty(); }))
    throw UserError("'{}' names no target language. Set data.source_language and data.target_language to one of: {}.",
                    file.string(), directions.describe());
}

std::string describe_mismatch(const ModelDirections::Pair& pair, const ModelDirections& directions, const Path& file) {
  return fmt::format("'{}' asks for a translation{}{}, and this model translates only {}", file.string(),
                     pair.first.empty() ? "" : " from " + pair.first, pair.second.empty() ? "" : " to " + pair.second,
                     directions.describe());
}

// Without those that the model can't translate.
std::vector<FilePart> parts_of(const BilingualFile& file, const ModelDirections& directions, const Path& path) {
  SegmentsByPair by_pair;
  for (size_t i = 0; i < file.segments.size(); ++i)
    by_pair[{file.segments[i].source_language, file.segments[i].target_language}].push_back(i);
  require_target(by_pair, directions, path);
  std::vector<FilePart> parts;
  std::vector<std::string> mismatches;
  for (const auto& [pair, places] : by_pair) {
    if (const std::optional<TranslateOptions> options = directions.options_for(pair.first, pair.second)) {
      parts.push_back({*options, places});
      if (directions.has_usual_pair() && !directions.is_usual(pair.first, pair.second)) {
        log::note_once(fmt::format("'{}' asks for a translation from {} to {}, and gets that.", path.string(),
                                   options->languages.source, options->languages.target));
      }
    } else {
      mismatches.push_back(describe_mismatch(pair, directions, path));
    }
  }
  if (parts.empty() && !mismatches.empty())
    throw UserError("{}. Use another model, or correct the languages in the file, such as a PO header's Language.",
                    mismatches.front());
  for (const std::string& each : mismatches) log::warning("a part of {}. That part is left as it was.", each);
  return parts;
}

// The glossary and the memory are for one pair: the configuration's if the file has it, and otherwise its first.
void give_client_words(const Config& config, const ModelDirections& directions, TranslationJob& job,
                       std::span<FilePart> parts) {
  const auto is_for = [](const TranslateOptions& wanted, const FilePart& part) {
    return part.options.languages.source == wanted.languages.source &&
           part.options.languages.target == wanted.languages.target;
  };
  const bool has_usual = parts.empty() || std::ranges::any_of(parts, std::bind_front(is_for, directions.usual()));
  const TranslateOptions& served = has_usual ? directions.usual() : parts.front().options;
  InferConfig files = config.infer;
  if (!has_usual && directions.has_usual_pair()) {
    if (!files.is_glossary_an_option) files.glossary.clear();
    if (!files.is_memory_an_option) files.translation_memory.clear();
  }
  if (!files.files_in_use().empty() || config.infer.files_in_use().empty())
    job.follow_client(files, config.data.reading, served);
  for (FilePart& part : parts) {
    if (is_for(served, part)) part.client = job.client();
    const std::vector<std::string> used = is_for(served, part) ? files.files_in_use() : std::vector<std::string>();
    for (const std::string& kind : config.infer.files_in_use()) {
      if (std::ranges::count(used, kind) > 0) continue;
      log::warning_once(fmt::format("the {} is for other languages, so it is not used from {} to {}.", kind,
                                    part.options.languages.source, part.options.languages.target));
    }
  }
}

void report_segments(const BilingualFile& file, BilingualFile::Fillings fillings, const Path& path) {
  std::set<int64_t> filled_lines;
  int64_t filled = 0;
  int64_t checked = 0;
  for (size_t i = 0; i < fillings.size(); ++i) {
    const std::optional<Filling>& filling = fillings[i];
    const bool is_plural_form =
        format_of(path) == PairFormat::kPo && !filled_lines.insert(file.segments[i].line).second;
    if (!filling || is_plural_form) continue;
    ++filled;
    checked += filling->assessment.checks.empty() ? 0 : 1;
  }
  log::info(
      "Segments:    {} filled, of which {} fail a check; left as they were: {} with a translation, and {} that are "
      "locked, confirmed or only a key",
      format_count(filled), format_count(checked), format_count(file.translated), format_count(file.locked));
  if (file.damaged.count() > 0) {
    log::warning(
        "'{}' has units that are damaged, or whose two sides are not divided alike: {}. They are left as they were.",
        path.string(), file.damaged.list());
  }
}

}  // namespace

void translate_bilingual_file(const Config& config, const RunOptions& options, const Path& features_file,
                              const Path& predictions_file, bool log_time) {
  refuse_other_ending(features_file, predictions_file);
  refuse_losing_translations(features_file, predictions_file);
  TranslationJob job(config, options, features_file);
  refuse_text_options(config.infer, job.options(), features_file);
  const auto open = format_of(features_file) == PairFormat::kPo ? open_po_file : open_xliff_file;
  const std::unique_ptr<BilingualFile> file = open(features_file, job.options().languages.target);
  OutputFile output("--predictions_file", predictions_file, {features_file}, config, job.trained().checkpoint);
  const ModelDirections directions(job.trained().usage(), config.translate, job.options());
  std::vector<FilePart> parts = parts_of(*file, directions, features_file);
  give_client_words(config, directions, job, parts);
  const std::vector<std::optional<Filling>> fillings = fill_segments(*file, parts, job);
  const std::string filled = file->filled(fillings);
  if (!output.is_stream()) keep_earlier_result(predictions_file, packed_for(predictions_file, filled));
  output.write(filled);
  output.finish();
  job.report(log_time);
  report_segments(*file, fillings, features_file);
}

}  // namespace nmt
