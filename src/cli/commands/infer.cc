#include <unistd.h>

#include "base/log.h"
#include "base/random.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/commands/commands.h"
#include "cli/commands/output_file.h"
#include "cli/commands/translation_job.h"
#include "io/corpora.h"
#include "io/line_reader.h"

namespace nmt {
namespace {

constexpr size_t kBytesSortedTogether = size_t{4} << 20U;

// Stops early rather than wait for input, so that a typed line gets its answer at once.
std::vector<Example> read_block(LineReader& reader, size_t most_lines) {
  std::vector<Example> lines;
  std::string line;
  for (size_t bytes = 0; lines.size() < most_lines && bytes < kBytesSortedTogether; bytes += line.size()) {
    if ((!lines.empty() && reader.would_wait()) || !reader.next(line)) break;
    lines.push_back({reader.lines_read(), line});
  }
  return lines;
}

int64_t count_lines_to_translate(const Path& file) {
  LineReader reader(file, LineReader::Content::kToTranslate);
  for (std::string line; reader.next(line);) continue;
  return reader.lines_read();
}

Json describe_translation(const Translation& translation, const InferConfig& config) {
  Json fields = {{"translation", translation.text}};
  if (config.with_scores) fields["score"] = translation.log_probability;
  if (config.alignments != AlignmentFormat::kNone) fields["alignment"] = translation.alignment.text(config.alignments);
  return fields;
}

std::string format_translations(const TranslatedLine& line, const InferConfig& config) {
  if (config.writes_jsonl) {
    Json fields = describe_translation(line.best.front(), config);
    fields.update(line.assessment.to_json());
    for (const Translation& other : std::span(line.best).subspan(1))
      fields["alternatives"].push_back(describe_translation(other, config));
    return dump_json(fields) + "\n";
  }
  std::string lines;
  for (const auto& [text, score, alignment] : line.best)
    lines +=
        (config.with_scores ? fmt::format("{:f} ||| ", score) : "") + text + alignment.field(config.alignments) + "\n";
  return lines;
}

// Changes with anything that would change a translation. Nothing if the input can't be read again.
std::optional<uint64_t> key_of_job(const Config& config, const TranslationJob& job, const Path& input) {
  const InferConfig& infer = config.infer;
  std::vector<Path> files = infer.translation_memory;
  files.push_back(input);
  if (!infer.glossary.empty()) files.push_back(infer.glossary);
  if (std::ranges::any_of(files, is_pipe)) return std::nullopt;
  const Json settings = {job.options().named(&OptionRow::key),
                         job.options().seed,
                         infer.writes_jsonl,
                         infer.with_scores,
                         infer.alignments,
                         config.device.precision,
                         config.params.optimizer.storage.frozen_weights,
                         config.data.reading.fingerprint()};
  uint64_t key = hash_bytes(settings.dump(), job.trained().stamp);
  for (const Path& file : files) key = derive_key(key, file_stamp(file));
  return key;
}

void refuse_replacing_translators_file(const Path& features_file, const Path& predictions_file) {
  if (std::error_code missing; !ParallelFiles{predictions_file}.is_memory() || !exists(predictions_file, missing))
    return;
  throw UserError(
      "'{}' is a translator's file, and the lines of '{}' would take its place. Choose another name for "
      "--predictions_file.",
      predictions_file.string(), features_file.string());
}

// Returns the exit status.
int translate_text_file(const Config& config, const RunOptions& options, const Path& features_file,
                        const Path& predictions_file, bool log_time) {
  refuse_replacing_translators_file(features_file, predictions_file);
  LineReader reader(features_file, LineReader::Content::kToTranslate);
  const int64_t total = is_pipe(features_file) ? 0 : count_lines_to_translate(features_file);
  TranslationJob job(config, options, features_file);
  job.follow_client(config.infer, config.data.reading, job.options());
  OutputFile output("--predictions_file", predictions_file, {features_file}, config, job.trained().checkpoint,
                    key_of_job(config, job, features_file));
  for (std::string line; reader.lines_read() < output.lines_done() && reader.next(line);) continue;
  if (output.lines_done() > 0)
    log::info("Resuming:    after line {} of {}", format_count(output.lines_done()), format_count(total));
  // Translations on the terminal are progress enough.
  if (predictions_file != "-" || isatty(STDOUT_FILENO) == 0) job.show_progress(total - output.lines_done());
  std::optional<StopSignal> stop;
  if (output.can_resume()) stop.emplace();
  LineNumbers invalid_lines;
  int status = 0;
  try {
    for (std::vector<Example> lines; !(lines = read_block(reader, job.lines_in_a_block())).empty();) {
      std::string text;
      for (const TranslatedLine& result : job.translate(lines, job.options(), job.client()))
        text += format_translations(result, config.infer);
      output.write(text, std::ssize(lines));
      for (const Example& line : lines) {
        if (!utf8::is_valid(line.source)) invalid_lines.add(line.line);
      }
    }
    output.finish();
  } catch (const TranslationJob::Stopped&) {
    status = 128 + StopSignal::received();
    log::warning("stopped after line {} of {}, so '{}' is not written yet. The same command goes on from there.",
                 format_count(output.lines_done()), format_count(total), predictions_file.string());
  }
  job.report(log_time);
  if (invalid_lines.count() > 0)
    log::warning("the text of '{}' is not UTF-8 in {}, and was translated as it is: {}. Save the file as UTF-8.",
                 features_file.string(), count_of(invalid_lines.count(), "line"), invalid_lines.list());
  return status;
}

}  // namespace

int run_infer(const Config& config, const RunOptions& options, const Path& features_file, const Path& predictions_file,
              bool log_time) {
  const PairFormat format = format_of(features_file);
  if (format != PairFormat::kXliff && format != PairFormat::kPo)
    return translate_text_file(config, options, features_file, predictions_file, log_time);
  translate_bilingual_file(config, options, features_file, predictions_file, log_time);
  return 0;
}

Command infer_command() {
  const auto prepare = [](Arguments& given) -> Action {
    given.require("features_file");
    return [given] {
      return run_infer(load_config_to_translate(given), given.run, given.path("features_file"),
                       given.path("predictions_file", "-"), given.has("log_prediction_time"));
    };
  };
  return {"infer",
          "Translate a file",
          "--config my.yml infer --features_file test.en --predictions_file test.out",
          {option::text("features_file", "FILE",
                        "Source sentences, one a line, or an XLIFF or PO file; - is standard input"),
           option::text("predictions_file", "FILE", "Where the translations go (default: standard output)"),
           option::flag("log_prediction_time", "Log the speed"), option::glossary(), option::translation_memory(),
           option::ensemble()},
          prepare};
}

}  // namespace nmt
