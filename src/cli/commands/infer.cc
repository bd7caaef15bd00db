#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/commands/commands.h"
#include "cli/commands/output_file.h"
#include "cli/commands/trained_model.h"
#include "eval/client_files.h"
#include "eval/notice_log.h"
#include "io/line_reader.h"

namespace nmt {
namespace {

constexpr size_t kLinesSortedTogether = 4096;
constexpr size_t kBytesSortedTogether = size_t{4} << 20U;

// Stops early rather than wait for input, so that a typed line gets its answer at once.
std::vector<Example> read_block(LineReader& reader) {
  std::vector<Example> lines;
  std::string line;
  for (size_t bytes = 0; lines.size() < kLinesSortedTogether && bytes < kBytesSortedTogether; bytes += line.size()) {
    if ((!lines.empty() && reader.would_wait()) || !reader.next(line)) break;
    lines.push_back({reader.lines_read(), line});
  }
  return lines;
}

BatchLimit batch_for(const Config& config, const TrainedModel& trained, const TranslateOptions& options) {
  if (!trained.device.gpu() || !config.infer.batch_is_default) return config.infer.batch;
  const MemoryPool& memory = trained.device.memory();
  const int64_t tokens = std::max(config.infer.batch.size,
                                  trained.model.batch_tokens(options, memory.limit() - memory.stats().live_bytes));
  log::info("Translating up to {} tokens at a time.", format_count(tokens));
  return {tokens};
}

std::string format_translations(const TranslatedLine& line, const InferConfig& config) {
  std::string lines;
  for (const auto& [text, score, alignment] : line.best)
    lines +=
        (config.with_scores ? fmt::format("{:f} ||| ", score) : "") + text + alignment.field(config.alignments) + "\n";
  return lines;
}

}  // namespace

void run_infer(const Config& config, const RunOptions& options, const Path& features_file, const Path& predictions_file,
               bool log_time) {
  LineReader reader(features_file);
  const TrainedModel trained(config, options);
  TranslateOptions wanted = options_to_translate(config, trained.usage());
  wanted.wants_alignments = config.infer.alignments != AlignmentFormat::kNone;
  const ClientWords client = load_client_words(config.infer, config.data.reading, trained.model.description(), wanted);
  const Batching batching{batch_for(config, trained, wanted), log_split};
  OutputFile output("--predictions_file", predictions_file, {features_file}, config, trained.checkpoint);
  NoticeLog notices(trained.usage(), "infer.", features_file);
  notices.warn_of_input(trained.model.input_check().check_prefixes(wanted.prefixes));
  LineNumbers invalid_lines;
  int64_t exact_matches = 0;
  int64_t close_matches = 0;
  const Stopwatch stopwatch;
  for (auto lines = read_block(reader); !lines.empty(); lines = read_block(reader)) {
    const std::vector<TranslatedLine> results = trained.model.translate(lines, wanted, batching, client);
    for (size_t i = 0; i < lines.size(); ++i) {
      if (!utf8::is_valid(lines[i].source)) invalid_lines.add(lines[i].line);
      notices.warn_of_input(results[i].notices, lines[i].line);
      notices.collect(results[i].notices, lines[i].line);
      exact_matches += results[i].exact_matches;
      close_matches += results[i].close_matches;
      output.write(format_translations(results[i], config.infer));
    }
  }
  output.write("");
  notices.warn_of_results(wanted, reader.lines_read());
  if (client.memory)
    log::info("Matches:     {} exact and {} close", format_count(exact_matches), format_count(close_matches));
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
      run_infer(load_config_to_translate(given), given.run, given.path("features_file"),
                given.path("predictions_file", "-"), given.has("log_prediction_time"));
      return 0;
    };
  };
  return {"infer",
          "Translate a file",
          "--config my.yml infer --features_file test.en --predictions_file test.out",
          {option::text("features_file", "FILE", "Source sentences, one a line; - is standard input"),
           option::text("predictions_file", "FILE", "Where the translations go (default: standard output)"),
           option::flag("log_prediction_time", "Log the speed"), option::glossary(), option::translation_memory(),
           option::ensemble()},
          prepare};
}

}  // namespace nmt
