#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/commands/commands.h"
#include "cli/commands/trained_model.h"
#include "io/line_reader.h"
#include "translate/input_check.h"
#include "translate/line_alignment.h"
#include "translate/translator.h"

namespace nmt {
namespace {

constexpr size_t kLinesSortedTogether = 4096;
constexpr size_t kBytesSortedTogether = size_t{4} << 20U;

// Stops early rather than wait for input, so that a typed line gets its answer at once.
std::vector<std::string> read_block(LineReader& reader) {
  std::vector<std::string> lines;
  std::string line;
  for (size_t bytes = 0; lines.size() < kLinesSortedTogether && bytes < kBytesSortedTogether; bytes += line.size()) {
    if ((!lines.empty() && reader.would_wait()) || !reader.next(line)) break;
    lines.push_back(line);
  }
  return lines;
}

BatchLimit batch_for(const Config& config, const TrainedModel& trained, const TranslateOptions& decoding) {
  if (!trained.device.gpu() || !config.infer.batch_is_default) return config.infer.batch;
  const MemoryPool& memory = trained.device.memory();
  const int64_t free_bytes = (memory.limit() - memory.stats().live_bytes) / std::ssize(trained.models.members);
  const int64_t tokens = std::max(config.infer.batch.size, decoding_batch_tokens(trained.model, decoding, free_bytes));
  log::info("Translating up to {} tokens at a time.", format_count(tokens));
  return {tokens};
}

}  // namespace

void run_infer(const Config& config, const RunOptions& options, const Path& features_file, const Path& predictions_file,
               bool log_time) {
  LineReader reader(features_file);
  const TrainedModel trained(config, options);
  TranslateOptions decoding = options_to_translate(config, trained.description.usage);
  decoding.wants_alignments = config.infer.alignments != AlignmentFormat::kNone;
  Translator translator(trained.models, trained.description.pipeline, decoding, batch_for(config, trained, decoding),
                        trained.description.usage.longest_source);
  OutputFile output("--predictions_file", predictions_file, {features_file}, config, trained.checkpoint);
  InputCheck check(trained.description.pipeline, trained.description.usage, decoding.prefixes, "infer.", features_file);
  LineNumbers invalid_lines;
  const Stopwatch stopwatch;
  for (auto lines = read_block(reader); !lines.empty(); lines = read_block(reader)) {
    for (int64_t number = reader.lines_read() - std::ssize(lines); const std::string& line : lines) {
      check.check_source(line, ++number);
      if (!utf8::is_valid(line)) invalid_lines.add(number);
    }
    std::string text;
    for (const auto& best : translator.translate(lines, log_split)) {
      for (const auto& [line, score, alignment] : best) {
        text += (config.infer.with_scores ? fmt::format("{:f} ||| ", score) : "") + line +
                alignment_field(alignment, config.infer.alignments) + "\n";
      }
    }
    output.write(text);
  }
  output.write("");
  translator.report_troubles();
  if (log_time) {
    log::info("Translated {} lines in {}: {:.1f} lines a second.", format_count(reader.lines_read()),
              format_seconds(stopwatch.seconds()), static_cast<double>(reader.lines_read()) / stopwatch.seconds());
  }
  if (invalid_lines.count() > 0)
    log::warning("the text of '{}' is not UTF-8 in {}, and was translated as it is: {}. Save the file as UTF-8.",
                 features_file.string(), count_of(invalid_lines.count(), "line"), invalid_lines.list());
}

Command infer_command() {
  const auto prepare = [](Arguments& given) -> Action {
    given.require("features_file");
    return [given] {
      run_infer(load_config_of_model(given.sources, given.run), given.run, given.path("features_file"),
                given.path("predictions_file", "-"), given.has("log_prediction_time"));
      return 0;
    };
  };
  return {"infer",
          "Translate a file",
          "--config my.yml infer --features_file test.en --predictions_file test.out",
          {option::text("features_file", "FILE", "Source sentences, one a line; - is standard input"),
           option::text("predictions_file", "FILE", "Where the translations go (default: standard output)"),
           option::flag("log_prediction_time", "Log the speed"), option::ensemble()},
          prepare};
}

}  // namespace nmt
